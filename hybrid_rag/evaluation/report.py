"""What an evaluation found: as values, text, JSON and a plot."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from hybrid_rag.display import plots
from hybrid_rag.display.optional import frame
from hybrid_rag.display.terminal import columns, shortened
from hybrid_rag.errors import InputError
from hybrid_rag.evaluation.judgments import Judgments
from hybrid_rag.evaluation.metrics import LABELS, known, label
from hybrid_rag.evaluation.significance import Difference, interval
from hybrid_rag.evaluation.trec import write_trec


@dataclass(frozen=True)
class Miss:
    """A query whose first hit is not relevant. `rank` is that of the first one that is."""

    id: str
    query: str
    rank: int | None
    relevant: list[str]
    found: list[str]


@dataclass(frozen=True, repr=False)
class Result:
    """One pipeline's results. `result["ndcg"]` is a metric's mean."""

    per_query: dict[str, dict[str, float]]  # by metric, then by query id
    run: dict[str, list[str]]  # by query id, best first
    seconds: dict[str, float]  # by query id
    misses: list[Miss]  # worst first

    def __getitem__(self, metric: str) -> float:
        return fmean(self.values(metric))

    def values(self, metric: str) -> list[float]:
        return list(self.per_query[known(metric)].values())

    @property
    def means(self) -> dict[str, float]:
        return {metric: self[metric] for metric in LABELS}

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Each mean's 95% confidence interval."""
        return {metric: interval(self.values(metric)) for metric in LABELS}

    @property
    def latency_ms(self) -> dict[str, float]:
        median, slow = np.percentile(list(self.seconds.values()), [50, 95]) * 1000
        return {"p50": float(median), "p95": float(slow)}

    def __repr__(self) -> str:
        return f"Result({', '.join(f'{name}={mean:.3f}' for name, mean in self.means.items())})"


@dataclass(frozen=True, repr=False)
class Report:
    """Pipelines side by side. `report["hybrid"]["ndcg"]` is a mean; printing gives a table."""

    results: dict[str, Result]
    judgments: Judgments
    k: int
    baseline: str
    notes: list[str]

    def __getitem__(self, name: str) -> Result:
        if name not in self.results:
            raise InputError(f"The report has no pipeline {name!r}, only {list(self.results)}.")
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def compare(self, name: str, baseline: str | None = None, metric: str = "ndcg") -> Difference:
        """How much better `name` is than the baseline, query by query."""
        other = self[self.baseline if baseline is None else baseline]
        return Difference.between(self[name].values(metric), other.values(metric))

    def to_dict(self, *, per_query: bool = True) -> dict[str, Any]:
        """As JSON's types. Without `per_query`, only the summary."""
        pipelines: dict[str, dict[str, Any]] = {}
        for name, result in self.results.items():
            pipelines[name] = entry = {
                "metrics": result.means,
                "intervals": result.intervals,
                "latency_ms": result.latency_ms,
            }
            if name != self.baseline:
                entry["vs_baseline"] = {m: asdict(self.compare(name, metric=m)) for m in LABELS}
            if per_query:
                entry |= {"per_query": result.per_query, "misses": list(map(asdict, result.misses))}
        about = {"queries": len(self.judgments), "k": self.k, "baseline": self.baseline}
        return {**about, "pipelines": pipelines, "notes": self.notes}

    def to_json(self, *, per_query: bool = True) -> str:
        return json.dumps(self.to_dict(per_query=per_query), indent=2)

    def to_pandas(self, *, per_query: bool = False) -> Any:
        """A row for each pipeline; or, with `per_query`, for each pipeline and query."""
        if per_query:
            return frame(
                [
                    {"pipeline": name, "id": id, "query": query}
                    | {metric: result.per_query[metric][id] for metric in LABELS}
                    for name, result in self.results.items()
                    for id, query in self.judgments.queries.items()
                ]
            )
        rows = [
            {"pipeline": name, **result.means}
            | {f"{share}_ms": ms for share, ms in result.latency_ms.items()}
            for name, result in self.results.items()
        ]
        return frame(rows).set_index("pipeline")

    def plot(self) -> Any:
        """A matplotlib figure of each metric, with its 95% interval."""
        return plots.estimates(
            {
                label(m, self.k): {n: (r[m], *r.intervals[m]) for n, r in self.results.items()}
                for m in LABELS
            }
        )

    def format_misses(self, name: str, limit: int | None = 10) -> str:
        """A table of the queries that a pipeline gets most wrong."""
        misses = self[name].misses
        rows = [
            [
                str(m.rank or f">{self.k}"),
                *(shortened(t, 50) for t in (m.query, ", ".join(m.relevant), (m.found or "-")[0])),
            ]
            for m in misses[:limit]
        ]
        count = f"{len(misses):,} of {len(self.judgments):,} queries lack a relevant first hit"
        heading = columns([[f"{name}: {count}"]])
        header = ["rank", "query", "relevant", "first hit"]
        return f"{heading}\n{columns([header, *rows], left=4)}" if rows else heading

    def write_runs(self, folder: str | PathLike[str]) -> list[Path]:
        """Write NAME.run for each pipeline, and qrels.txt, in TREC's formats.

        Scores fall with rank, so that no tool reorders ties. Spaces in ids are percent-encoded.
        """
        runs = {name: result.run for name, result in self.results.items()}
        return write_trec(folder, self.judgments, runs, self.k)

    def __repr__(self) -> str:
        labels = [label(metric, self.k) for metric in LABELS]
        rows = [["", *labels, "95% interval", f"vs {self.baseline}", "p", "p50 ms", "p95 ms"]]
        for name, result in self.results.items():
            gain = None if name == self.baseline else self.compare(name)
            rows.append(
                [
                    name,
                    *(f"{mean:.3f}" for mean in result.means.values()),
                    "{:.3f}-{:.3f}".format(*result.intervals["ndcg"]),
                    *((f"{gain.mean:+.3f}", f"{gain.p:.4f}") if gain else ("", "")),
                    *(f"{ms:.1f}" for ms in result.latency_ms.values()),
                ]
            )
        legend = f"{len(self.judgments):,} queries. The interval and the paired test are of nDCG."
        return "\n".join([columns(rows), legend, *self.notes])
