"""Searches an index's settings, and says whether the gain would hold on other queries."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.arguments import whole_number
from hybrid_rag.display import plots
from hybrid_rag.display.optional import frame
from hybrid_rag.display.terminal import columns
from hybrid_rag.errors import InputError, InputTypeError
from hybrid_rag.evaluation.comparison import MAX_K
from hybrid_rag.evaluation.metrics import label
from hybrid_rag.evaluation.preparation import prepare
from hybrid_rag.evaluation.significance import Difference
from hybrid_rag.evaluation.trials import Settings, Trials
from hybrid_rag.filters import FilterLike
from hybrid_rag.fusion.auto import Auto
from hybrid_rag.fusion.linear import Linear
from hybrid_rag.fusion.rrf import RRF
from hybrid_rag.index import HybridIndex
from hybrid_rag.progress import in_batches

FOLDS = 5
SIGNIFICANCE = 0.05
LEAST_STEP = 0.002  # a setting is not changed for a smaller gain


Grid = dict[str, dict[str, float]]  # by setting, then by its value in words: the metric's mean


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


@dataclass(frozen=True, repr=False)
class Tuning:
    """`gain` is over `current`, on queries that had no part in choosing what they were run with."""

    metric: str
    k: int
    queries: int
    trials: int
    current: Settings
    best: Settings  # on all the queries
    grid: Grid  # of the search that found `best`
    before: float
    gain: Difference
    save: bool
    notes: list[str]

    @property
    def after(self) -> float:
        return self.before + self.gain.mean

    @property
    def improved(self) -> bool:
        """Whether the gain is beyond noise."""
        return self.best != self.current and self.gain.mean > 0 and self.gain.p < SIGNIFICANCE

    @property
    def saved(self) -> bool:
        return self.save and self.improved

    @property
    def settings(self) -> Settings:
        """What to use, as arguments of `HybridIndex.configure`."""
        return self.best if self.improved else self.current

    def to_dict(self) -> dict[str, Any]:
        """As JSON's types."""
        names = "metric", "k", "queries", "trials", "before", "after", "improved", "saved", "notes"
        return {
            **{name: getattr(self, name) for name in names},
            "gain": asdict(self.gain),
            "grid": self.grid,
            **{name: _plain(getattr(self, name)) for name in ("current", "best", "settings")},
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def to_pandas(self) -> Any:
        """The grid, with a row for each value of each setting."""
        return frame(
            [
                {"setting": name, "value": value, self.metric: mean}
                | {"chosen": value == _shown(self.best[name])}
                for name, means in self.grid.items()
                for value, mean in means.items()
            ]
        )

    def plot(self) -> Any:
        """A matplotlib figure of the grid."""
        chosen = {name: _shown(value) for name, value in self.best.items()}
        return plots.grid(self.grid, chosen, label(self.metric, self.k))

    def __repr__(self) -> str:
        rows = [[name, _shown(old), _shown(self.best[name])] for name, old in self.current.items()]
        scores = [label(self.metric, self.k), f"{self.before:.3f}", f"{self.after:.3f}"]
        if self.saved:
            verdict = "The best settings are saved in the index."
        elif self.improved:
            verdict = "The best settings are worth using. They are not saved."
        else:
            verdict = "No gain beyond noise: the current settings are kept."
        low, high = self.gain.interval
        gain = (
            f"Cross-validated gain on {self.queries:,} queries: {self.gain.mean:+.3f} "
            f"(95% interval {low:+.3f} to {high:+.3f}, p = {self.gain.p:.4f})."
        )
        settings = columns([["", "current", "best"], *rows, scores], left=3)
        return "\n".join([settings, gain, verdict, *self.notes])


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
    label(metric, k := whole_number(k, "k", 1, MAX_K))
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
        grid[name] = {_shown(value): mean for value, mean in tried}
        means[0] += LEAST_STEP
        chosen = options[means.argmax()]
    return chosen, grid


def _plain(settings: Settings) -> dict[str, Any]:
    return {
        name: {"rule": type(value).__name__.lower(), **asdict(value)} if name == "fusion" else value
        for name, value in settings.items()
    }


def _shown(value: Any) -> str:
    if isinstance(value, int | float):
        return f"{value:g}"
    arguments: Mapping[str, Any] = asdict(value)
    numbers = {**arguments, **(arguments["weights"] or {}), "weights": None}
    shown = (f"{name}={number:g}" for name, number in numbers.items() if number is not None)
    return " ".join([type(value).__name__.lower(), *shown])
