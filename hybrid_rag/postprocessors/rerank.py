"""Reranking with a cross-encoder."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from hybrid_rag.arguments import number, whole_number
from hybrid_rag.documents import Document
from hybrid_rag.errors import InputTypeError, ModelError
from hybrid_rag.models.cross_encoder import CrossEncoder
from hybrid_rag.rankings import Notes, Ranking
from hybrid_rag.retrievers.dense import VectorEvidence
from hybrid_rag.stages import Stage, as_ranking
from hybrid_rag.windows import Span, model_windows

DEFAULT_BLEND = 0.3
FEW_WINDOWS = 4  # a document with no more than these has them all scored

Judged = dict[str, tuple[float, Span | None]]  # by id: the model's best score, and for which window


class Rerank(Stage[Ranking, Ranking]):
    """Rescores the best `depth` hits with a cross-encoder, each by its best window.

    `model` is a name, a folder, or any object with `score(pairs)`. `blend` is the model's part in
    the new score: 1 gives its own order and scores. Hits past `depth` follow in their old order.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        depth: int = 20,
        blend: float = DEFAULT_BLEND,
        min_score: float | None = None,
    ) -> None:
        if not (isinstance(model, str | Path | None) or callable(getattr(model, "score", None))):
            raise InputTypeError(
                f"A reranker is a model's name or an object with score(pairs), not a {type(model).__name__}."
            )
        self._model = model
        self.depth = whole_number(depth, "depth", 1)
        self.blend = number(blend, "blend", 0, 1)
        self.min_score = min_score

    @property
    def model(self) -> Any:
        if isinstance(self._model, str | Path | None):
            self._model = CrossEncoder(self._model)
        return self._model

    def run(self, batch: Sequence[Ranking]) -> list[Ranking]:
        rankings = [as_ranking(each, "Rerank") for each in batch]
        windows = [{d.id: self._windows(r, d) for d in r.documents(self.depth)} for r in rankings]
        pairs = [
            (ranking.request.query, text)
            for ranking, by_id in zip(rankings, windows, strict=True)
            for texts in by_id.values()
            for text in texts.values()
        ]
        scores = iter(self._score(pairs))
        return [
            self._rescored(
                ranking,
                {id: _best(islice(scores, len(spans)), spans) for id, spans in by_id.items()},
            )
            for ranking, by_id in zip(rankings, windows, strict=True)
        ]

    def _windows(self, ranking: Ranking, document: Document) -> dict[Span, str]:
        """Of many windows, those that the legs point to; but keywords alone miss paraphrases."""
        windows = model_windows(document, self.model, ranking.request.query)
        spans, evidence = list(windows), [each.evidence for each in ranking.lineage]
        if len(spans) <= FEW_WINDOWS or not any(isinstance(e, VectorEvidence) for e in evidence):
            return windows
        chosen = {i for each in evidence for i in each.best_windows(document, spans)}
        return {spans[i]: windows[spans[i]] for i in sorted(chosen or {0})}

    def _score(self, pairs: list[tuple[str, str]]) -> list[float]:
        if not pairs:
            return []
        answer = self.model.score(pairs)
        scores = np.asarray(answer if hasattr(answer, "__len__") else list(answer), np.float64)
        if scores.ndim == 2 and scores.shape[1] <= 2:
            scores = scores[:, -1]  # of two classes, the second is "relevant"
        if scores.shape != (len(pairs),) or not np.isfinite(scores).all():
            raise ModelError(
                f"The reranker must give one finite score for each of {len(pairs)} pairs, "
                f"but gave {np.isfinite(scores).sum()} in the shape {scores.shape}."
            )
        return list(scores.tolist())

    def _rescored(self, ranking: Ranking, judged: Judged) -> Ranking:
        scores = {id: score for id, (score, _) in judged.items()}
        floor = min(scores.values(), default=0)
        rest = [id for id in ranking.scores if id not in scores]
        scores |= {id: floor - 1 - i for i, id in enumerate(rest)}
        return ranking.rescored(
            "rerank",
            scores,
            Notes(lambda id: {"model_score": judged[id][0]} if id in judged else {}),
        )

    def __repr__(self) -> str:
        return f"Rerank(depth={self.depth}, blend={self.blend})"


def _best(scores: Any, spans: Any) -> tuple[float, Span | None]:
    score, span = max(zip(scores, spans, strict=True), key=lambda pair: pair[0])
    return score, span if len(spans) > 1 else None
