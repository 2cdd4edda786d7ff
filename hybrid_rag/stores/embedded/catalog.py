"""Each row's id and source. It only grows, so that snapshots of any age can share it."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from hybrid_rag.lexical.segment import Mask
from hybrid_rag.stores.embedded.records import damaged, verified
from hybrid_rag.text import from_bytes


class Catalog:
    def __init__(self) -> None:
        self.ids: list[str] = []  # by row; empty for one that no snapshot has had live
        self._latest: dict[str, int] = {}
        self._earlier: dict[int, int] = {}  # the row that each row replaced
        self._of_source: dict[str, list[int]] = {}

    def extend(self, start: int, live: Mask, entries: Iterable[Sequence[Any]]) -> None:
        """Take in the live rows from `start` on. Safe to repeat after an interruption."""
        self.ids += [""] * (len(live) - len(self.ids))
        wanted = set((np.flatnonzero(live[start:]) + start).tolist())
        for row, encoded, source in map(verified, entries):
            if row not in wanted:
                continue
            wanted.remove(row)
            id = self.ids[row] = from_bytes(encoded)
            if source is not None:
                self._of_source.setdefault(from_bytes(source), []).append(row)
            earlier = self._latest.get(id, -1)
            if earlier < row:
                if earlier >= 0:
                    self._earlier[row] = earlier
                self._latest[id] = row
        if wanted:
            raise damaged(f"row {min(wanted)} is missing")

    def rows(self, ids: Iterable[str], live: Mask) -> list[int]:
        """Each id's row among these live rows, or -1."""
        rows, is_live = [*map(self._latest.get, ids, repeat(-1))], live.data
        while max(rows, default=-1) >= len(live):
            rows = [row if row < len(live) else self._earlier.get(row, -1) for row in rows]
        return [row if row >= 0 and is_live[row] else -1 for row in rows]

    def rows_of_source(self, source: str) -> list[int]:
        """Live or not."""
        return list(self._of_source.get(source, ()))
