"""A late-interaction model, as a reranker."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.errors import MissingDependencyError, ModelError
from hybrid_rag.models.cross_encoder import checked_pair
from hybrid_rag.models.hub import ModelFiles, full_name
from hybrid_rag.models.sentence_transformers import TorchRuntime
from hybrid_rag.progress import in_batches
from hybrid_rag.text import well_formed

DEFAULT_COLBERT = "colbert-ir/colbertv2.0"


class ColBERT:
    """Scores a pair by MaxSim: the sum, over the query's tokens, of the best cosine in the passage.

    Use it as `Rerank(ColBERT())`. It runs on sentence-transformers, and encodes passages at each
    search: no token vectors are stored. A query is cut at the model's length for one, often 32.
    Source: Khattab and Zaharia, SIGIR 2020.
    """

    def __init__(
        self,
        name: str | Path | None = None,
        *,
        device: str = "cpu",
        trust_remote_code: bool = False,
    ) -> None:
        self.name = full_name(name or DEFAULT_COLBERT, "colbert-ir")
        self._placement: dict[str, Any] = {"device": device, "trust_remote_code": trust_remote_code}
        files = ModelFiles(self.name, ())
        config, settings = map(files.read, ("config.json", "config_sentence_transformers.json"))
        if not (
            "HF_ColBERT" in (config.get("architectures") or ())
            or settings.get("model_type") in ("ColBERT", "MultiVectorEncoder")
            or "query_prefix" in settings  # PyLate's older saves
        ):
            # sentence-transformers would give it a projection of random weights.
            raise ModelError(f"{self.name} is not a late-interaction model such as ColBERT.")
        self._runtime = _Runtime(self.name, config.get("model_type"), device, trust_remote_code)

    @property
    def max_tokens(self) -> int:
        return self._runtime.passage_length - 1  # one marks the text as a passage

    def count_tokens(self, text: str) -> int:
        return self._runtime.count_tokens(well_formed(text))

    def score(self, pairs: Iterable[tuple[str, str]]) -> NDArray[np.float32]:
        batches = in_batches([checked_pair(pair) for pair in pairs], 256, "Reranking")
        return np.array([s for batch in batches for s in self._runtime.max_sim(batch)], np.float32)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._placement), (self.name,)

    def __repr__(self) -> str:
        return f"ColBERT({self.name!r})"


class _Runtime(TorchRuntime):
    def __init__(self, name: str, architecture: str | None, device: str, remote_code: bool) -> None:
        try:
            super().__init__("MultiVectorEncoder", name, architecture, device, remote_code)
        except AttributeError as error:
            if error.name != "MultiVectorEncoder":
                raise
            raise MissingDependencyError(
                "This version of sentence-transformers cannot run ColBERT. "
                "Run: pip install --upgrade sentence-transformers"
            ) from error
        self.passage_length = int(getattr(self._model[0], "document_length", 0) or self.max_length)

    def max_sim(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Each distinct text is encoded once."""
        queries, passages = (list(dict.fromkeys(side)) for side in zip(*pairs, strict=True))
        options = {**self._options, "convert_to_numpy": True}
        with self._lock:
            asked = dict(zip(queries, self._model.encode_query(queries, **options), strict=True))
            read = dict(
                zip(passages, self._model.encode_document(passages, **options), strict=True)
            )
        return [float((asked[q] @ read[p].T).max(axis=1).sum()) for q, p in pairs]
