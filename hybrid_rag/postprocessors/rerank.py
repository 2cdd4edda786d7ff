"""Reranking with a cross-encoder."""

import math
from collections.abc import Collection, Iterable, Sequence
from itertools import compress, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.arguments import number, whole_number
from hybrid_rag.documents import Document
from hybrid_rag.errors import InputTypeError, ModelError
from hybrid_rag.fusion.exact import exact_matches, squeezed
from hybrid_rag.models.cross_encoder import DEFAULT_RERANKER, CrossEncoder
from hybrid_rag.rankings import Notes, Ranking
from hybrid_rag.retrievers.bm25 import TermEvidence
from hybrid_rag.retrievers.dense import VectorEvidence
from hybrid_rag.stages import Stage, as_ranking
from hybrid_rag.windows import Span, model_windows

DEFAULT_BLEND = 0.3
FEW_WINDOWS = 4  # a document with no more than these has them all scored


class Verdict(NamedTuple):
    score: float  # the model's, for a document's best window
    passage: Span | None  # that window, unless it is the whole document


class Rerank(Stage[Ranking, Ranking]):
    """Rescores the best `depth` hits with a cross-encoder, each by its best window.

    `model` is a name, a folder, or any object with `score(pairs)`. `blend` is the model's part in
    a sum of z-scores, in which exact matches stay on top; 1 gives its own order and scores.
    The part grows, up to double, as the corpus lacks the query's words: then only one leg worked.
    `depth` is 10, or 30 for a blend of 1. Hits past it follow in their old order. A pair is a
    range, from where both legs worked to where one did; the default model's is (5, 10).

    `min_score` drops those, and all but exact matches whose relevance is below it. Relevance is
    a probability for a `CrossEncoder`, and the model's own score for an object of yours.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        depth: int | tuple[int, int] | None = None,
        blend: float = DEFAULT_BLEND,
        min_score: float | None = None,
    ) -> None:
        if not (isinstance(model, str | Path | None) or callable(getattr(model, "score", None))):
            kind = type(model).__name__
            raise InputTypeError(f"A reranker is a name or an object with score(), not a {kind}.")
        self._model = model
        self.blend = number(blend, "blend", 0, 1)
        if depth is None:  # a blend seldom lifts a hit from far down
            default = model is None or getattr(model, "name", model) == DEFAULT_RERANKER
            depth = 30 if blend == 1 else (5, 10) if default and min_score is None else 10
        self.depth = _checked(depth)
        self.min_score = None if min_score is None else number(min_score, "min_score", -math.inf)

    @property
    def model(self) -> Any:
        if isinstance(self._model, str | Path | None):
            self._model = CrossEncoder(self._model)
        return self._model

    def run(self, batch: Sequence[Ranking]) -> list[Ranking]:
        rankings = [as_ranking(each, "Rerank") for each in batch]
        cut = [[(d, self._windows(r, d)) for d in r.documents(self._depth(r))] for r in rankings]
        pairs = [
            (ranking.request.query, text)
            for ranking, documents in zip(rankings, cut, strict=True)
            for _, windows in documents
            for text in windows.values()
        ]
        scores = iter(self._score(pairs))
        verdicts = (
            {d.id: _best(islice(scores, len(spans)), spans, len(d.content)) for d, spans in each}
            for each in cut
        )
        return list(map(self._rescored, rankings, verdicts))

    def _depth(self, ranking: Ranking) -> int:
        if isinstance(self.depth, int):
            return self.depth
        least, most = self.depth
        known = max((leg.known for leg in _keyword_legs(ranking)), default=0)
        return round(most - (most - least) * known * _has_vectors(ranking))

    def _windows(self, ranking: Ranking, document: Document) -> dict[Span, str]:
        """Of many windows, those that the legs point to; but keywords alone miss paraphrases."""
        windows = model_windows(document, self.model, ranking.request.query)
        spans, evidence = list(windows), [each.evidence for each in ranking.lineage]
        if len(spans) <= FEW_WINDOWS or not _has_vectors(ranking):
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

    def _rescored(self, ranking: Ranking, judged: dict[str, Verdict]) -> Ranking:
        exact = frozenset[str]()
        scores = {id: verdict.score for id, verdict in judged.items()}
        if self.blend < 1 and judged:
            exact = _exact(ranking, list(judged))
            scores = self._blended(ranking, scores, exact)
        if self.min_score is None:
            rest = [id for id in ranking.scores if id not in judged]
            last = min(scores.values(), default=0.0)
            scores |= {id: last - (abs(last) or 1) * i / (i + 1) for i, id in enumerate(rest, 1)}
        else:
            passing = {id for id in judged if self._relevance(judged[id]) >= self.min_score}
            scores = {id: score for id, score in scores.items() if id in passing or id in exact}

        def note(id: str) -> dict[str, Any]:
            if (verdict := judged.get(id)) is None:
                return {"past_depth": True}
            passage = {"passage": list(verdict.passage)} if verdict.passage else {}
            return {"model_score": verdict.score, "relevance": self._relevance(verdict), **passage}

        return ranking.rescored("rerank", scores, Notes(note, exact))

    def _blended(
        self, ranking: Ranking, scores: dict[str, float], exact: frozenset[str]
    ) -> dict[str, float]:
        both = np.array([(score, ranking.scores[id]) for id, score in scores.items()])
        known = max((leg.known for leg in _keyword_legs(ranking)), default=1)
        blend = min(self.blend * (2 - known), 1)
        on_top, total = np.array([id in exact for id in scores]), np.zeros(len(scores))
        for tier in (on_top, ~on_top):  # apart, or the gap between them would drown all others
            model, earlier = map(_standardized, both[tier].T)
            total[tier] = blend * model + (1 - blend) * earlier
        return dict(zip(scores, squeezed(total, on_top).tolist(), strict=True))

    def _relevance(self, verdict: Verdict) -> float:
        return float(getattr(self.model, "probability", float)(verdict.score))

    def __repr__(self) -> str:
        return f"Rerank(depth={self.depth}, blend={self.blend})"


def _checked(depth: Any) -> int | tuple[int, int]:
    if isinstance(depth, tuple | list) and len(depth) == 2:
        least = whole_number(depth[0], "depth", 1)
        return least, whole_number(depth[1], "depth", least)
    return whole_number(depth, "depth", 1)


def _has_vectors(ranking: Ranking) -> bool:
    return any(isinstance(each.evidence, VectorEvidence) for each in ranking.lineage)


def _best(scores: Iterable[float], spans: Collection[Span], whole: int) -> Verdict:
    score, span = max(zip(scores, spans, strict=True), key=lambda pair: pair[0])
    return Verdict(score, None if span == (0, whole) else span)


def _keyword_legs(ranking: Ranking) -> list[TermEvidence]:
    return [e for each in ranking.lineage if isinstance(e := each.evidence, TermEvidence)]


def _exact(ranking: Ranking, ids: Sequence[str]) -> frozenset[str]:
    legs = _keyword_legs(ranking)
    flags = (exact_matches(leg.terms, leg.search.shares(ids) > 0) for leg in legs)
    return frozenset(id for each in flags for id in compress(ids, each))


def _standardized(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    varied = len(scores) and np.ptp(scores)
    return (scores - scores.mean()) / scores.std() if varied else np.zeros(len(scores))
