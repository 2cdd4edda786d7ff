"""A reranking model, by name."""

import math
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.arguments import strings
from hybrid_rag.errors import InputError, ModelError
from hybrid_rag.models.hub import ModelFiles, full_name
from hybrid_rag.progress import in_batches
from hybrid_rag.text import well_formed
from hybrid_rag.threads import usable_cores

DEFAULT_RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"


class CrossEncoder:
    """Scores (query, passage) pairs with a model from the Hugging Face hub or a folder.

    Runtimes are chosen as for `Embedder`. A pair past `max_tokens` is cut there, so `Rerank`
    passes a long document window by window.
    """

    def __init__(
        self,
        name: str | Path | None = None,
        *,
        device: str = "cpu",
        trust_remote_code: bool = False,
    ) -> None:
        from hybrid_rag.models.loading import load_cross_encoder

        self.name = full_name(name or DEFAULT_RERANKER, "cross-encoder")
        self._placement: dict[str, Any] = {"device": device, "trust_remote_code": trust_remote_code}
        self._runtime = load_cross_encoder(ModelFiles(self.name, ()), device, trust_remote_code)

    @property
    def runtime(self) -> str:
        """Either "onnxruntime" or "sentence-transformers"."""
        return self._runtime.name

    @property
    def max_tokens(self) -> int:
        return self._runtime.max_length

    def count_tokens(self, text: str) -> int:
        return self._runtime.count_tokens(well_formed(text))

    def score(self, pairs: Iterable[tuple[str, str]]) -> NDArray[np.float32]:
        """For each pair, the log-odds that the passage is relevant."""
        batches = in_batches(
            [checked_pair(pair) for pair in pairs], 32 * usable_cores(), "Reranking"
        )
        logits = np.concatenate(
            [self._runtime.classify(batch) for batch in batches] or [np.empty((0, 1), np.float32)]
        )
        if logits.shape[1] > 2:
            raise ModelError(f"{self.name} has {logits.shape[1]} classes; a reranker has 1 or 2.")
        return logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]

    def probability(self, score: float) -> float:
        """The model's own estimate of the chance that a passage with this score is relevant."""
        return 0.5 + 0.5 * math.tanh(score / 2)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._placement), (self.name,)

    def __repr__(self) -> str:
        return f"CrossEncoder({self.name!r})"


def checked_pair(pair: Iterable[str]) -> tuple[str, str]:
    texts = strings(pair, "each pair")
    if len(texts) != 2:
        raise InputError(f"Each pair must be (query, passage), but one has {len(texts)} items.")
    return well_formed(texts[0]), well_formed(texts[1])
