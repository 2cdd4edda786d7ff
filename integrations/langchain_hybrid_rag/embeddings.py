"""The core's embedders as LangChain `Embeddings`."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings

from hybrid_rag import Embedder, HybridIndex
from hybrid_rag.errors import InputError


class _Lists(Embeddings):
    """Gives an embedder's arrays as lists of floats."""

    @property
    @abstractmethod
    def embedder(self) -> Any: ...

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return list(np.asarray(self.embedder.embed_documents(texts)).tolist())

    def embed_query(self, text: str) -> list[float]:
        return list(np.asarray(self.embedder.embed_query(text)).tolist())


class HybridEmbeddings(_Lists):
    """`Embedder` for any LangChain store: by name or folder, with its options, or ready-made."""

    def __init__(self, model_name: str | Path | Embedder | None = None, **options: Any) -> None:
        if not isinstance(model_name, Embedder):
            model_name = Embedder(model_name, **options)
        elif options:
            raise InputError(f"Give {min(options)}= to the Embedder itself.")
        self._embedder, self.model_name = model_name, model_name.name

    @property
    def embedder(self) -> Embedder:
        return self._embedder

    def __repr__(self) -> str:
        return f"HybridEmbeddings({self.model_name!r})"


class IndexEmbeddings(_Lists):
    """An index's embedder, which stays unloaded until it has something to embed."""

    def __init__(self, index: HybridIndex) -> None:
        self._index = index

    @property
    def embedder(self) -> Any:
        return self._index.embedder


def unwrapped(embedder: Any) -> Any:
    """Our own model, which an index can store by name. A subclass may embed differently."""
    return embedder.embedder if type(embedder) in (HybridEmbeddings, IndexEmbeddings) else embedder
