"""A learned sparse model."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hybrid_rag.documents import Document
from hybrid_rag.errors import InputTypeError, ModelError
from hybrid_rag.models.hub import ModelFiles, full_name
from hybrid_rag.models.sentence_transformers import TorchRuntime
from hybrid_rag.text import well_formed
from hybrid_rag.threads import Lock
from hybrid_rag.vectors import SparseVector
from hybrid_rag.windows import windows


class Splade:
    """Weighs each token of a masked language model's vocabulary: max over the text of
    log(1 + relu(logit)). It runs on sentence-transformers, and loads when first needed.

    Use it as `HybridIndex(splade=Splade(name))`, or give the name alone.
    Source: Formal, Lassance, Piwowarski and Clinchant, SPLADE v2, 2021.
    """

    def __init__(
        self, name: str | Path, *, device: str = "cpu", trust_remote_code: bool = False
    ) -> None:
        if not (isinstance(name, str | Path) and name):
            raise InputTypeError(f"splade must be a model's name or folder, not {name!r}.")
        self.name = full_name(name, "naver")
        self._placement: dict[str, Any] = {"device": device, "trust_remote_code": trust_remote_code}
        self._loaded: _Runtime | None = None
        self._lock = Lock()

    @property
    def _runtime(self) -> "_Runtime":
        with self._lock:
            self._loaded = self._loaded or _Runtime(self.name, **self._placement)
            return self._loaded

    def encode_queries(self, texts: Sequence[str]) -> list[SparseVector]:
        return self._runtime.encode("query", list(map(well_formed, texts)))

    def encode_documents(self, documents: Sequence[Document]) -> dict[str, SparseVector]:
        """By id. A token of a long document weighs what it does in its best window."""
        runtime = self._runtime
        cut = {d.id: windows(d, runtime.count_tokens, runtime.max_length) for d in documents}
        texts = list(dict.fromkeys(text for found in cut.values() for text in found.values()))
        encoded = dict(zip(texts, runtime.encode("document", texts), strict=True))
        return {id: _pooled([encoded[t] for t in found.values()]) for id, found in cut.items()}

    def spell(self, tokens: Sequence[int]) -> list[str]:
        """The tokens with these numbers."""
        return self._runtime.spell(tokens)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._placement), (self.name,)

    def __repr__(self) -> str:
        return f"Splade({self.name!r})"


def _pooled(vectors: Sequence[SparseVector]) -> SparseVector:
    tokens, places = np.unique(np.concatenate([v.tokens for v in vectors]), return_inverse=True)
    weights = np.zeros(len(tokens), np.float32)
    np.maximum.at(weights, places, np.concatenate([v.weights for v in vectors]))
    return SparseVector(tokens, weights)


class _Runtime(TorchRuntime):
    def __init__(self, name: str, device: str, trust_remote_code: bool) -> None:
        files = ModelFiles(name, ("config_sentence_transformers.json",))
        config, settings = map(files.read, ("config.json", "config_sentence_transformers.json"))
        masked = any(kind.endswith("ForMaskedLM") for kind in config.get("architectures") or ())
        if not (masked or settings.get("model_type") == "SparseEncoder"):
            # sentence-transformers would give it an autoencoder of random weights.
            raise ModelError(f"{name} is neither a sparse encoder nor a masked language model.")
        super().__init__("SparseEncoder", name, config.get("model_type"), device, trust_remote_code)
        self._name = name

    def encode(self, side: str, texts: list[str]) -> list[SparseVector]:
        with self._lock:
            rows = getattr(self._model, f"encode_{side}")(texts, **self._options).cpu().coalesce()
        (places, tokens), weights = rows.indices().numpy(), rows.values().float().numpy()
        if not np.isfinite(weights).all():
            raise ModelError(f"{self._name} gave a weight that is NaN or infinite.")
        ends = np.searchsorted(places, range(1, len(texts)))
        parts = np.split(tokens.astype(np.uint32), ends), np.split(weights, ends)
        return list(map(SparseVector, *parts))

    def spell(self, tokens: Sequence[int]) -> list[str]:
        with self._lock:
            names = self._model.tokenizer.convert_ids_to_tokens(list(tokens))
        return [name or str(token) for name, token in zip(names, tokens, strict=True)]
