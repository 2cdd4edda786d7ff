"""Which id each row has. It only grows, so that snapshots of any age can share it."""

from collections.abc import Iterable

from hybrid_rag.lexical.segment import Mask
from hybrid_rag.stores.embedded.records import damaged
from hybrid_rag.text import from_bytes


class Catalog:
    def __init__(self) -> None:
        self.ids: list[str] = []  # by row; empty for a row that compaction removed
        self._latest: dict[str, int] = {}
        self._earlier: dict[int, int] = {}  # the row that each row replaced

    def extend(self, size: int, entries: Iterable[tuple[int, bytes]]) -> None:
        """Safe to repeat after an interruption."""
        self.ids += [""] * (size - len(self.ids))
        for row, encoded in sorted(entries):
            try:
                id = self.ids[row] = from_bytes(encoded)
            except (ValueError, AttributeError) as error:
                raise damaged(f"row {row} has no readable id") from error
            earlier = self._latest.get(id, -1)
            if earlier < row:
                if earlier >= 0:
                    self._earlier[row] = earlier
                self._latest[id] = row

    def row(self, id: str, live: Mask) -> int:
        """The id's row among these live rows, or -1."""
        row = self._latest.get(id, -1)
        while row >= len(live):
            row = self._earlier.get(row, -1)
        return row if row >= 0 and live[row] else -1
