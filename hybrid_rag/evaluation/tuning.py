"""Searches an index's settings, and says whether the gain would hold on other queries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.arguments import whole_number
from hybrid_rag.errors import InputError, InputTypeError
from hybrid_rag.evaluation.evaluating import MAX_K
from hybrid_rag.evaluation.metrics import known
from hybrid_rag.evaluation.preparation import prepare
from hybrid_rag.evaluation.significance import Difference
from hybrid_rag.evaluation.trials import Settings, Trials
from hybrid_rag.evaluation.tuning_report import Grid, Tuning, in_words
from hybrid_rag.filters import FilterLike
from hybrid_rag.fusion.auto import Auto
from hybrid_rag.fusion.linear import Linear
from hybrid_rag.fusion.rrf import RRF
from hybrid_rag.index import HybridIndex
from hybrid_rag.progress import in_batches

FOLDS = 5
LEAST_STEP = 0.002  # a setting is not changed for a smaller gain


def _weights(bm25: float) -> dict[str, float]:
    return {"bm25": bm25, "dense": round(1 - bm25, 2)}


# In the order in which they are searched. Of equally good values, the first is taken.
CHOICES: dict[str, list[Any]] = {
    "fusion": [
        Auto(),
        *(Auto(weights={"bm25": weight, "dense": 1.0}) for weight in (0.5, 2.0, 0.25, 4.0)),
        *(Linear(weights=_weights(share)) for share in (0.5, 0.3, 0.7, 0.15, 0.85, 0.0, 1.0)),
        *(RRF(k=k, weights=_weights(share)) for k in (60, 10, 2) for share in (0.5, 0.3, 0.7)),
    ],
    "title_weight": [2.0, 1.0, 4.0, 8.0, 0.0],
    "b": [0.75, 0.5, 1.0, 0.3, 0.0],
    "k1": [1.2, 0.8, 2.0, 0.4, 3.0],
    "rerank_blend": [0.3, 0.45, 0.15, 0.6, 0.8, 1.0, 0.0],
}


def tune(
    index: HybridIndex,
    judgments: Any,
    *,
    metric: str = "ndcg",
    k: int = 10,
    rerank: Any = False,
    filter: FilterLike = None,
    by: str = "id",
    save: bool = False,
) -> Tuning:
    """Search the fusion, the title weight, b, k1 and, given `rerank`, the rerank blend.

    The search is repeated with each fifth of the queries left out, and scored on those. `save`
    stores the best settings if that gain is beyond noise. Other arguments are as for `evaluate`.
    """
    if not isinstance(index, HybridIndex):
        raise InputTypeError(f"tune takes a HybridIndex, not a {type(index).__name__}.")
    metric, k = known(metric), whole_number(k, "k", 1, MAX_K)
    judged, notes = prepare(judgments, [index], by, filter)
    folds = _folds(list(judged.queries.values()))
    if save:
        index.configure()  # a read-only index refuses now, rather than after the search
    trials = Trials(index, judged, metric, k, rerank, by, filter)
    before = trials(trials.current)
    after = before.copy()
    for [left_out] in in_batches(folds, 1, "Tuning"):
        after[left_out] = trials(_search(trials, ~left_out)[0])[left_out]
    best, grid = _search(trials, np.ones(len(judged), np.bool_))
    tuning = Tuning(
        metric=metric,
        k=k,
        queries=len(judged),
        trials=len(trials.values),
        current=trials.current,
        best=best,
        grid=grid,
        before=float(before.mean()),
        gain=Difference.between(after, before),
        save=save,
        notes=notes,
    )
    if tuning.saved:
        index.configure(**best)
    return tuning


def _folds(texts: list[str]) -> list[NDArray[np.bool_]]:
    """Which queries each fold leaves out. Equal ones go together, or one would teach another."""
    distinct = sorted(set(texts))
    if len(distinct) < 2:
        raise InputError("Tuning needs more than one query, and a hundred or so to show a gain.")
    places = dict(zip(distinct, np.random.default_rng(0).permutation(len(distinct)), strict=True))
    folds = np.array([places[text] % FOLDS for text in texts])
    return [folds == fold for fold in np.unique(folds)]


def _search(trials: Trials, queries: NDArray[np.bool_]) -> tuple[Settings, Grid]:
    """One setting after another. The blend is last, so the reranker reads few first stages."""
    chosen = {name: value for name, value in trials.current.items() if name != "rerank_blend"}
    grid: Grid = {}
    for name in (name for name in CHOICES if name in trials.current):
        options = [{**chosen, name: value} for value in (trials.current[name], *CHOICES[name])]
        means = np.array([trials(option)[queries].mean() for option in options])
        tried = list(zip((option[name] for option in options), means.tolist(), strict=True))
        tried = tried if name == "fusion" else sorted(tried)
        grid[name] = {in_words(value): mean for value, mean in tried}
        means[0] += LEAST_STEP
        chosen = options[means.argmax()]
    return chosen, grid
