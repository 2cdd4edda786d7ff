"""What a search returns."""

from collections.abc import Iterator
from typing import Any, SupportsIndex, overload

from hybrid_rag.arguments import whole_number
from hybrid_rag.display.hits import details, document_cell, stage_cell
from hybrid_rag.display.marks import Analyze
from hybrid_rag.display.optional import frame
from hybrid_rag.display.snippets import LENGTH, Highlighter, Snippet
from hybrid_rag.display.tables import Cell, Table, Tabular, cell
from hybrid_rag.rankings import Hit, Ranking

MOST_ROWS = 50  # that show by themselves; each costs a snippet
_FIELDS = ("id", "score", "title", "text", "passage", "source", "metadata", "trace")


class Hits(Tabular, list[Hit]):
    """A query's hits, best first: a list that shows as a table. It holds nothing of the index."""

    _analyzer: Analyze | None = None
    _reorders: tuple[bool, ...] = ()  # by stage: whether it took the ranking of the one before

    @classmethod
    def of(cls, ranking: Ranking, k: int) -> "Hits":
        hits, lineage = cls(ranking.top(k)), ranking.lineage
        hits._reorders = tuple([len(each.sources) == 1 for each in lineage])
        hits._analyzer = analyzer_of(lineage)
        return hits

    def snippets(self, length: int = LENGTH) -> list[Snippet]:
        """Each hit's best passage with its matched terms. A Chinese character counts as two."""
        length = whole_number(length, "length", 1)
        return [Highlighter(hit, self._analyzer).snippet(length) for hit in self]

    def to_dicts(self) -> list[dict[str, Any]]:
        """As JSON's types."""
        return [
            {"rank": rank, **{name: getattr(hit, name) for name in _FIELDS}}
            for rank, hit in enumerate(self, start=1)
        ]

    def to_pandas(self) -> Any:
        """A row for each hit, with STAGE_rank, STAGE_score and metadata.KEY columns."""
        own = ["rank", "id", "score", "title", "text", "source"]
        rows = [
            {name: hit[name] for name in own}
            | {
                f"{stage}_{name}": step.get(name)
                for stage, step in hit["trace"].items()
                for name in ("rank", "score")
            }
            | {f"metadata.{key}": value for key, value in hit["metadata"].items()}
            for hit in self.to_dicts()
        ]
        table = frame(rows, None if rows else own)
        return table.astype({f"{stage}_rank": "Int64" for stage in self._stages()})

    def table(self, *, explain: bool = False, limit: int | None = MOST_ROWS) -> Table:
        """`explain` adds all that each stage noted, such as each term's share of BM25."""
        stages, shown = self._stages(), self[:limit]
        rows = [[*self._places(hit, stages), self._document(hit, explain)] for hit in shown]
        note = f"{len(shown)} of {len(self):,} hits are shown." if self else "No hits."
        return Table(
            ["", *stages, "document"],
            [[cell(str(rank), "strong"), *cells] for rank, cells in enumerate(rows, start=1)],
            prose=[len(stages) + 1],
            below=() if 0 < len(shown) == len(self) else cell(note, "dim"),
        )

    def _stages(self) -> list[str]:
        return list({stage: None for hit in self for stage in hit.trace})

    def _places(self, hit: Hit, stages: list[str]) -> Iterator[Cell]:
        steps = [hit.trace.get(stage, {}) for stage in stages]
        for i, step in enumerate(steps):
            yield stage_cell(step, steps[i - 1] if any(self._reorders[i : i + 1]) else None)

    def _document(self, hit: Hit, explain: bool) -> Cell:
        lines = document_cell(hit, Highlighter(hit, self._analyzer))
        for stage, step in hit.trace.items() if explain else ():
            lines += [[(f"{stage} ", "dim strong"), (fact, "dim")] for fact in details(step)]
        return lines

    @overload
    def __getitem__(self, place: SupportsIndex) -> Hit: ...
    @overload
    def __getitem__(self, place: slice) -> "Hits": ...
    def __getitem__(self, place: SupportsIndex | slice) -> "Hit | Hits":
        if not isinstance(place, slice):
            return list.__getitem__(self, place)
        part = Hits(list.__getitem__(self, place))
        vars(part).update(vars(self))
        return part

    def __getstate__(self) -> dict[str, Any]:
        """Without the analyzer, which may be large, or a function that cannot be pickled."""
        return {"_reorders": self._reorders}


def analyzer_of(lineage: list[Ranking]) -> Analyze | None:
    """That of the first keyword leg."""
    for ranking in lineage:
        if (analyzer := getattr(ranking.evidence, "analyzer", None)) is not None:
            return analyzer  # type: ignore[no-any-return]
    return None
