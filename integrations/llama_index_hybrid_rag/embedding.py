"""Our embedder as LlamaIndex's, and LlamaIndex's as ours."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from llama_index.core.base.embeddings.base import BaseEmbedding
from pydantic import ConfigDict, Field, PrivateAttr

from hybrid_rag import Embedder


class HybridEmbedding(BaseEmbedding):
    """hybrid_rag's fast `Embedder`, by name or ready-made, as an `embed_model`."""

    model_config = ConfigDict(extra="forbid")

    query_instruction: str | None = None
    text_instruction: str | None = None
    device: str = "cpu"
    trust_remote_code: bool = False
    embed_batch_size: int = Field(default=128, gt=0, le=2048)
    _embedder: Embedder = PrivateAttr()

    def __init__(self, model_name: str | Path | Embedder | None = None, **fields: Any) -> None:
        super().__init__(**fields)
        if not isinstance(model_name, Embedder):
            model_name = Embedder(
                model_name,
                device=self.device,
                query_prompt=self.query_instruction,
                document_prompt=self.text_instruction,
                trust_remote_code=self.trust_remote_code,
            )
        self._embedder, self.model_name = model_name, model_name.name
        # As fields, they are part of the key of an IngestionPipeline's cache.
        self.query_instruction = model_name.query_prompt
        self.text_instruction = model_name.document_prompt

    @classmethod
    def class_name(cls) -> str:
        return "HybridEmbedding"

    @property
    def embedder(self) -> Embedder:
        return self._embedder

    def _get_query_embedding(self, query: str) -> list[float]:
        return list(self._embedder.embed_query(query).tolist())

    def _get_text_embedding(self, text: str) -> list[float]:
        return self._get_text_embeddings([text])[0]

    def _get_text_embeddings(self, texts: list[str]) -> list[list[float]]:
        return list(self._embedder.embed_documents(texts).tolist())

    async def _aget_query_embedding(self, query: str) -> list[float]:
        return await asyncio.to_thread(self._get_query_embedding, query)

    async def _aget_text_embedding(self, text: str) -> list[float]:
        return await asyncio.to_thread(self._get_text_embedding, text)

    async def _aget_text_embeddings(self, texts: list[str]) -> list[list[float]]:
        return await asyncio.to_thread(self._get_text_embeddings, texts)


@dataclass(frozen=True, repr=False)  # a model's repr may show its key
class LlamaIndexEmbedder:
    """A `BaseEmbedding` with the methods that an index calls."""

    embed_model: BaseEmbedding

    @property
    def model_name(self) -> str:
        name = self.embed_model.model_name
        return type(self.embed_model).__name__ if name == "unknown" else name

    def embed_documents(self, texts: Sequence[str]) -> list[list[float]]:
        return self.embed_model.get_text_embedding_batch(list(texts))

    def embed_query(self, text: str) -> list[float]:
        return self.embed_model.get_query_embedding(text)


def as_embedder(embedder: Any) -> Any:
    """What `HybridIndex` takes. Ours is unwrapped, so that the index remembers it by name."""
    if isinstance(embedder, HybridEmbedding):
        return embedder.embedder
    return LlamaIndexEmbedder(embedder) if isinstance(embedder, BaseEmbedding) else embedder
