"""Tries settings on an index without changing it, and without asking a model twice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.errors import InputError, ModelError
from hybrid_rag.evaluation.evaluating import hits_needed, ranked_ids
from hybrid_rag.evaluation.judgments import Judgments
from hybrid_rag.evaluation.metrics import measure
from hybrid_rag.filters import FilterLike, parse
from hybrid_rag.fusion.weighted import Fusion
from hybrid_rag.index import HybridIndex
from hybrid_rag.lexical.formula import BM25Parameters
from hybrid_rag.postprocessors.rerank import Rerank
from hybrid_rag.progress import in_batches
from hybrid_rag.rankings import DEFAULT_DEPTH, Ranking, Request
from hybrid_rag.stages import Chain, Stage

Settings = Mapping[str, Any]  # arguments of HybridIndex.configure


class RememberingReranker:
    """Stands in for a reranking model, and passes each pair on to it once."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._scores: dict[tuple[str, str], Any] = {}
        if hasattr(model, "count_tokens"):
            self.count_tokens = cache(model.count_tokens)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[Any]:
        if new := [pair for pair in dict.fromkeys(pairs) if pair not in self._scores]:
            scores = list(self._model.score(new))
            if len(scores) != len(new):
                raise ModelError(f"The reranker gave {len(scores)} scores for {len(new)} pairs.")
            self._scores.update(zip(new, scores, strict=True))
        return [self._scores[pair] for pair in pairs]


@dataclass
class Trials:
    """Runs the index's own stages on one snapshot. `current` is what it is set to now."""

    index: HybridIndex
    judgments: Judgments
    metric: str
    k: int
    rerank: Any
    by: str
    filter: FilterLike

    def __post_init__(self) -> None:
        self.current: dict[str, Any] = dict(vars(self.index.bm25.parameters))
        self.values: dict[str, NDArray[np.float64]] = {}  # by the settings' repr
        if isinstance(fusion := _last(self.index.pipeline()), Fusion):
            self.current["fusion"] = fusion
        if self.rerank not in (False, None):
            self._reranker = _reranker(self.index, self.rerank)
            self._model = RememberingReranker(self._reranker.model)
            self.current["rerank_blend"] = self._reranker.blend

        self._texts = list(dict.fromkeys(self.judgments.queries.values()))
        depth, filter = max(DEFAULT_DEPTH, hits_needed(self.k, self.by)), parse(self.filter)
        snapshots: dict[object, Any] = {}
        self._requests = [Request(text, filter, depth, snapshots=snapshots) for text in self._texts]
        self._dense = (
            _run(self.index.dense, self._requests, "Embedding") if "fusion" in self.current else []
        )
        self._bm25: tuple[BM25Parameters | None, list[Ranking]] = None, []  # the latest
        self._names: dict[str, str] = {}  # by id: what the judgments would call the document

    def __call__(self, settings: Settings) -> NDArray[np.float64]:
        """Each query's metric. Settings without a "rerank_blend" are tried without reranking."""
        key = repr(sorted(settings.items()))
        if key not in self.values:
            found = dict(zip(self._texts, map(self._best, self._rank(settings)), strict=True))
            run = {id: found[text] for id, text in self.judgments.queries.items()}
            values = measure(self.judgments, run, self.k)[self.metric]
            self.values[key] = np.array(list(values.values()))
        return self.values[key]

    def _rank(self, settings: Settings) -> list[Ranking]:
        parameters = BM25Parameters(**{n: settings[n] for n in vars(self.index.bm25.parameters)})
        if self._bm25[0] != parameters:
            leg = replace(self.index.bm25, parameters=parameters)
            self._bm25 = parameters, leg.run(self._requests)
        rankings = self._bm25[1]
        if "fusion" in settings:
            legs = zip(rankings, self._dense, strict=True)
            rankings = settings["fusion"].run([{"bm25": a, "dense": b} for a, b in legs])
        if "rerank_blend" in settings:
            depth, least = self._reranker.depth, self._reranker.min_score
            stage = Rerank(
                self._model, depth=depth, blend=settings["rerank_blend"], min_score=least
            )
            rankings = _run(stage, rankings, "Reranking")
        return rankings

    def _best(self, ranking: Ranking) -> list[str]:
        ids = list(islice(ranking.scores, hits_needed(self.k, self.by)))
        if self.by == "id":
            return ids
        if not self._names.keys() >= set(ids):
            self._names |= {d.id: ranked_ids([d], self.by)[0] for d in ranking.documents(len(ids))}
        return list(dict.fromkeys(self._names[id] for id in ids))


def _last(stage: Stage[Any, Ranking]) -> Stage[Any, Ranking]:
    return _last(stage.then) if isinstance(stage, Chain) else stage


def _reranker(index: HybridIndex, rerank: Any) -> Rerank:
    stage = rerank if isinstance(rerank, Stage) else _last(index.pipeline(rerank=rerank))
    if not isinstance(stage, Rerank):
        raise InputError(f"Only a Rerank stage has a blend to tune, not {stage!r}.")
    return stage


def _run(stage: Stage[Any, Ranking], inputs: Sequence[Any], label: str) -> list[Ranking]:
    return [ranking for batch in in_batches(inputs, 16, label) for ranking in stage.run(batch)]
