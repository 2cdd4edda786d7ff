"""One query through several pipelines."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import PurePath
from typing import Any

from hybrid_rag.arguments import listed, strings
from hybrid_rag.display.hits import described
from hybrid_rag.display.optional import frame
from hybrid_rag.display.tables import Cell, Table, Tabular, cell
from hybrid_rag.display.terminal import shortened
from hybrid_rag.errors import InputTypeError
from hybrid_rag.evaluation.evaluating import by_name
from hybrid_rag.rankings import Hit


@dataclass(frozen=True)
class Comparison(Tabular):
    """Each pipeline's hits by its name. It shows with a column for each."""

    query: str
    hits: dict[str, list[Hit]]
    relevant: frozenset[str]

    def to_pandas(self) -> Any:
        """A row for each document, with its rank in each pipeline."""
        ranks = {n: {h.id: r for r, h in enumerate(hits, 1)} for n, hits in self.hits.items()}
        ids = list({hit.id: None for row in self._rows() for hit in row if hit})
        rows = [{name: by_id.get(id) for name, by_id in ranks.items()} for id in ids]
        return frame(rows, list(ranks)).astype("Int64").set_axis(ids).rename_axis("id")

    def table(self) -> Table:
        rows = [
            [cell(str(rank), "strong"), *map(self._cell, hits)]
            for rank, hits in enumerate(self._rows(), start=1)
        ]
        prose, above = range(1, len(self.hits) + 1), cell(shortened(self.query, 200), "strong")
        return Table(["", *self.hits], rows, prose, above, () if rows else cell("No hits.", "dim"))

    def _rows(self) -> Iterable[tuple[Hit | None, ...]]:
        return zip_longest(*self.hits.values())

    def _cell(self, hit: Hit | None) -> Cell:
        if hit is None:
            return cell("-", "dim")
        name = shortened(hit.title or hit.text, 60)
        id = PurePath(hit.id).name if hit.id == hit.source else hit.id
        facts = f"{described(hit.score)} · {shortened(id, 40)}"
        tick = [("✓", "up"), (" ", "")] if hit.id in self.relevant else []
        return [[*tick, (name, "")], [(facts, "dim")]]


def compare(
    pipelines: Any,
    query: str,
    k: int = 5,
    *,
    rerank: Any = False,
    relevant: Iterable[str] = (),
    **options: Any,
) -> Comparison:
    """`pipelines` and `rerank` are as for `evaluate`, and `options` go to each `search`.

    The ids in `relevant` are ticked.
    """
    ticked = frozenset(strings(relevant, "relevant"))
    hits = {
        name: listed(pipeline.search(query, k, **options), f"{name}'s hits")
        for name, pipeline in by_name(pipelines, rerank)[0].items()
    }
    for name, found in hits.items():
        if not all(isinstance(hit, Hit) for hit in found):
            raise InputTypeError(f"compare shows hits, and {name} returns something else.")
    return Comparison(query, hits, ticked)
