"""A text embedding model, by name."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.arguments import strings
from hybrid_rag.models.hub import ModelFiles, full_name
from hybrid_rag.models.prompts import prompts_for
from hybrid_rag.progress import in_batches
from hybrid_rag.text import well_formed
from hybrid_rag.threads import usable_cores

DEFAULT_EMBEDDER = "ibm-granite/granite-embedding-97m-multilingual-r2"


def embedder_name(name: str | Path) -> str:
    return full_name(name, "sentence-transformers")


class Embedder:
    """Embeds texts with a sentence-transformers model from the Hugging Face hub or a folder.

    On a CPU, BERT, XLM-R and ModernBERT run on ONNX Runtime; other models and devices need the
    `sentence-transformers` extra. Prompts default to the model's own. A text past `max_tokens`
    is cut there, so an index passes a long document window by window.
    """

    def __init__(
        self,
        name: str | Path | None = None,
        *,
        device: str = "cpu",
        query_prompt: str | None = None,
        document_prompt: str | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        from hybrid_rag.models.loading import load_embedder

        self.name = embedder_name(name or DEFAULT_EMBEDDER)
        files = ModelFiles(self.name, ["modules.json"])
        query, document = prompts_for(self.name, files.read("config_sentence_transformers.json"))
        self.query_prompt = query if query_prompt is None else query_prompt
        self.document_prompt = document if document_prompt is None else document_prompt
        self._placement: dict[str, Any] = {"device": device, "trust_remote_code": trust_remote_code}
        prompted = bool(self.query_prompt or self.document_prompt)
        self._runtime = load_embedder(files, device, prompted, trust_remote_code)

    @property
    def runtime(self) -> str:
        """Either "onnxruntime" or "sentence-transformers"."""
        return self._runtime.name

    @property
    def max_tokens(self) -> int:
        return self._runtime.max_length

    @property
    def prompts(self) -> dict[str, Any]:
        return {"query_prompt": self.query_prompt, "document_prompt": self.document_prompt}

    def count_tokens(self, text: str) -> int:
        """A document's length with its prompt; `max_tokens` or more if it would be cut."""
        return self._runtime.count_tokens(self.document_prompt + well_formed(text))

    def embed_documents(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """One row per text."""
        return self._embed(texts, self.document_prompt)

    def embed_queries(self, texts: Iterable[str]) -> NDArray[np.float32]:
        return self._embed(texts, self.query_prompt)

    def embed_query(self, text: str) -> NDArray[np.float32]:
        vector: NDArray[np.float32] = self.embed_queries([text])[0]
        return vector

    def _embed(self, texts: Iterable[str], prompt: str) -> NDArray[np.float32]:
        clean = [well_formed(text) for text in strings(texts, "texts")]
        batches = in_batches(clean, 32 * usable_cores(), "Embedding")
        vectors = [self._runtime.embed(batch, prompt) for batch in batches]
        return np.concatenate(vectors) if vectors else np.empty((0, 0), np.float32)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self.prompts, **self._placement), (self.name,)

    def __repr__(self) -> str:
        return f"Embedder({self.name!r})"
