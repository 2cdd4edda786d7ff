"""Vector search by row, on this process's own shard.

Edge admits one opener and can be damaged silently, so each process works on a private copy and
throws it away at exit. Points are only added: masks hide retired rows.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.lexical.segment import Mask
from hybrid_rag.stores.embedded.nearest.scratch import Scratch
from hybrid_rag.stores.vector_index import VectorIndex
from hybrid_rag.threads import Lock
from hybrid_rag.vectors import Embedding

WINDOW_BITS = 24  # a point's id is its row, then its window
UNSEEN = -1
STEP_COST = 16  # a step through the graph costs about as much as scoring this many points by id
# How far apart the errors of two quantized cosines may be, five standard deviations each, times
# the root of the dimensions.
QUANTIZED_ERROR = 0.08

Best = dict[int, tuple[float, int]]  # by row, best first: its best window's score and number
Read = Callable[[list[int]], Iterable[tuple[int, Embedding]]]
Counts = NDArray[np.int32]


@dataclass
class Contents:
    """What is in a shard's folder."""

    dimensions: int
    index: VectorIndex
    windows: Counts = field(default_factory=lambda: np.zeros(0, np.int32))  # by row, or UNSEEN
    breadth: int | None = None  # how widely to search; None to scan
    token: str = ""  # of the commit that it reflects

    @cached_property
    def rows(self) -> int:
        return int(np.count_nonzero(self.windows != UNSEEN))

    @cached_property
    def points(self) -> int:
        return int(np.maximum(self.windows, 0).sum())


def point_ids(rows: Any, windows: Any) -> NDArray[np.int64]:
    """The points of rows that have these numbers of windows."""
    counts = np.maximum(windows, 0)
    firsts = (np.asarray(rows, np.int64) << WINDOW_BITS) - (np.cumsum(counts) - counts)
    return np.asarray(np.repeat(firsts, counts) + np.arange(counts.sum()))


class Shard:
    def __init__(self, scratch: Scratch, contents: Contents) -> None:
        from hybrid_rag.stores.embedded.nearest.edge import Engine

        self._engine = Engine(scratch.path, contents.dimensions, contents.index)
        scratch.before_removal(self._engine.close)
        self._scratch, self._lock = scratch, Lock()
        self.identity = os.getpid(), contents.dimensions, contents.index
        self.windows, self._breadth = contents.windows.copy(), contents.breadth
        self.rows, self.points, self.token = contents.rows, contents.points, contents.token
        self._margin = 0.0  # how far off a scan may be; 0 for one of the real vectors
        if contents.index.kind == "auto" and not (contents.index.always_built or contents.token):
            self._margin = QUANTIZED_ERROR / contents.dimensions**0.5
        self._loaded: Mask | None = None
        self._narrow: dict[int, tuple[Mask, Any]] = {}

    def load(self, live: Mask, read: Read) -> None:
        """Add whichever of these rows are not here yet."""
        if live is self._loaded:
            return
        with self._lock:
            if len(live) > len(self.windows):
                room = (0, len(live) + len(live) // 4 - len(self.windows))
                self.windows = np.pad(self.windows, room, constant_values=UNSEEN)
            missing = np.flatnonzero(live & (self.windows[: len(live)] == UNSEEN))
            embeddings = iter(read(missing.tolist()))
            while batch := list(islice(embeddings, 256)):
                self._upsert(batch)
            self.windows[missing] = np.maximum(self.windows[missing], 0)
            self.rows, self._loaded = self.rows + len(missing), live

    def _upsert(self, batch: Sequence[tuple[int, Embedding]]) -> None:
        rows, counts = [row for row, _ in batch], [len(each.vectors) for _, each in batch]
        vectors = (vector for _, each in batch for vector in each.vectors)
        self._engine.upsert(point_ids(rows, counts).tolist(), vectors)
        self.windows[rows] = counts
        self.points += sum(counts)

    def best(self, vector: list[float], mask: Mask, depth: int) -> Best:
        """At least the `depth` best rows within the mask, and their ties."""
        selected = int(np.count_nonzero(mask))
        if not (selected and self.points):
            return {}
        dilution, among, passes = max(self.rows / selected, 1), None, mask.data
        limit = (2 if self._margin else 1.25) * depth * max(self.points / self.rows, 1) + 8
        while True:
            wide = int(limit * dilution)
            breadth = self._breadth and max(int(self._breadth * dilution), wide)
            cost = STEP_COST * breadth if breadth else 4 * wide + self.points // 8
            if among is None and cost > selected * self.points / self.rows:
                among = self._among(mask)
            asked = min(wide if among is None else int(limit), self.points + 1)
            margin = 0 if among else self._margin
            looked = None if among else asked if margin else breadth
            points = self._engine.nearest(vector, asked, looked, among)
            best = {r: w for r, w in _by_row(points).items() if r < len(passes) and passes[r]}
            cut = next(islice(best.values(), depth - 1, None), None)
            if cut is not None and cut[0] > points[-1][1] + margin:
                return best
            if len(points) < asked and (among or not breadth):
                return best
            limit *= 4

    def _among(self, mask: Mask) -> Any:
        if (known := self._narrow.get(id(mask))) is None:
            rows = np.flatnonzero(mask)
            known = mask, self._engine.among(point_ids(rows, self.windows[rows]).tolist())
            self._narrow = dict(list(self._narrow.items())[-7:]) | {id(mask): known}
        return known[1]

    def score(self, vector: list[float], rows: Sequence[int]) -> Best:
        windows = self.windows.data
        if not (ids := [row << WINDOW_BITS | n for row in rows for n in range(windows[row])]):
            return {}
        return _by_row(self._engine.nearest(vector, len(ids), None, self._engine.among(ids)))


def _by_row(points: Iterable[tuple[int, float]]) -> Best:
    best: Best = {}
    for id, score in points:
        best.setdefault(id >> WINDOW_BITS, (score, id % (1 << WINDOW_BITS)))
    return best
