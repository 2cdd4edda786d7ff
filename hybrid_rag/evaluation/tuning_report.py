"""What tuning found: as values, text, JSON and a plot."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from hybrid_rag.display import plots
from hybrid_rag.display.optional import frame
from hybrid_rag.display.terminal import columns
from hybrid_rag.evaluation.metrics import label
from hybrid_rag.evaluation.significance import Difference
from hybrid_rag.evaluation.trials import Settings

SIGNIFICANCE = 0.05

Grid = dict[str, dict[str, float]]  # by setting, then by its value in words: the metric's mean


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
                | {"chosen": value == in_words(self.best[name])}
                for name, means in self.grid.items()
                for value, mean in means.items()
            ]
        )

    def plot(self) -> Any:
        """A matplotlib figure of the grid."""
        chosen = {name: in_words(value) for name, value in self.best.items()}
        return plots.grid(self.grid, chosen, label(self.metric, self.k))

    def __repr__(self) -> str:
        rows = [
            [name, in_words(old), in_words(self.best[name])] for name, old in self.current.items()
        ]
        metric = f"{label(self.metric, self.k)}, cross-validated"
        scores = [metric, f"{self.before:.3f}", f"{self.after:.3f}"]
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


def _plain(settings: Settings) -> dict[str, Any]:
    return {
        name: {"rule": type(value).__name__.lower(), **asdict(value)} if name == "fusion" else value
        for name, value in settings.items()
    }


def in_words(value: Any) -> str:
    if isinstance(value, int | float):
        return f"{value:g}"
    arguments: Mapping[str, Any] = asdict(value)
    numbers = {**arguments, **(arguments["weights"] or {}), "weights": None}
    shown = (f"{name}={number:g}" for name, number in numbers.items() if number is not None)
    return " ".join([type(value).__name__.lower(), *shown])
