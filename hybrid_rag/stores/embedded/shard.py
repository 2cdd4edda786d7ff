"""Vector search on Qdrant Edge.

Edge admits one opener and can be damaged silently, so each process fills a private shard from
the database and throws it away at exit. Points are only added: masks hide retired rows.
"""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from hybrid_rag.lexical.segment import Mask
from hybrid_rag.threads import Lock
from hybrid_rag.vectors import Embedding

_WINDOW_BITS = 24  # a point's id is its row, then its window
_WINDOW_MASK = (1 << _WINDOW_BITS) - 1

Best = dict[int, tuple[float, int]]  # by row, best first: its best window's score and number


class Shard:
    def __init__(self, dimensions: int) -> None:
        import qdrant_edge

        self._edge: Any = qdrant_edge
        self.dimensions = dimensions
        folder, self.process = tempfile.mkdtemp(prefix="hybrid-rag-"), os.getpid()
        vectors = self._edge.EdgeVectorParams(dimensions, self._edge.Distance.Dot)
        # One search thread, as a pool would not survive a fork; no log, as nothing is kept.
        config = self._edge.EdgeConfig(vectors=vectors, max_search_threads=1, wal_enabled=False)
        self._shard = self._edge.EdgeShard.create(folder, config)
        self.close = weakref.finalize(self, _discard, self._shard, folder, self.process)
        self._lock = Lock()
        self._exact = self._edge.SearchParams(exact=True)
        self._seen = np.zeros(0, np.bool_)
        self.windows = np.zeros(0, np.int32)  # by row
        self.rows = self.points = 0

    def load(
        self, live: Mask, read: Callable[[list[int]], Iterable[tuple[int, Embedding]]]
    ) -> None:
        """Add whichever of these rows are not here yet."""
        with self._lock:
            if len(live) > len(self._seen):
                room = (0, len(live) + len(live) // 4 - len(self._seen))
                self.windows, self._seen = np.pad(self.windows, room), np.pad(self._seen, room)
            missing = np.flatnonzero(live > self._seen[: len(live)])
            embeddings = iter(read(missing.tolist()))
            while batch := list(islice(embeddings, 1024)):
                self._upsert(batch)
            self._seen[missing] = True

    def _upsert(self, batch: Sequence[tuple[int, Embedding]]) -> None:
        points = [
            self._edge.Point(row << _WINDOW_BITS | window, vector)
            for row, embedding in batch
            for window, vector in enumerate(embedding.vectors)
        ]
        self._shard.update(self._edge.UpdateOperation.upsert_points(points))
        self.windows[[row for row, _ in batch]] = [len(each.vectors) for _, each in batch]
        self.rows, self.points = self.rows + len(batch), self.points + len(points)

    def best(self, vector: list[float], mask: Mask, depth: int) -> Best:
        """At least the `depth` best rows within the mask, and their ties."""
        selected = int(np.count_nonzero(mask))
        if not (selected and self.points):
            return {}
        limit = int(1.25 * depth * self.points / min(selected, self.rows)) + 8
        while selected == self.rows or limit * 4 < selected:  # else scoring each by id is cheaper
            limit = min(limit, self.points + 1)
            points = self._search(vector, limit, None)
            best = _by_row(
                point
                for point in points
                if point[0] >> _WINDOW_BITS < len(mask) and mask[point[0] >> _WINDOW_BITS]
            )
            cut = next(islice(best.values(), depth - 1, None), None)
            if len(points) < limit or (cut is not None and cut[0] > points[-1][1]):
                return best
            limit *= 4
        return self.score(vector, np.flatnonzero(mask).tolist())

    def score(self, vector: list[float], rows: Sequence[int]) -> Best:
        counts = self.windows[rows].tolist()
        ids = {
            row << _WINDOW_BITS | w
            for row, count in zip(rows, counts, strict=True)
            for w in range(count)
        }
        if not ids:
            return {}
        among = self._edge.Filter(must=[self._edge.HasIdCondition(ids)])
        return _by_row(self._search(vector, len(ids), among))

    def _search(self, vector: list[float], limit: int, among: Any) -> list[tuple[int, float]]:
        nearest = self._edge.Query.Nearest(vector)
        request = self._edge.SearchRequest(nearest, limit, filter=among, params=self._exact)
        return [(point.id, point.score) for point in self._shard.search(request)]


def _by_row(points: Iterable[tuple[int, float]]) -> Best:
    best: Best = {}
    for id, score in points:
        best.setdefault(id >> _WINDOW_BITS, (score, id & _WINDOW_MASK))
    return best


_inherited: list[Any] = []


def _discard(shard: Any, folder: str, process: int) -> None:
    if process != os.getpid():
        _inherited.append(shard)  # dropping it would flush into the parent's files
        return
    try:
        shard.close()
    finally:
        shutil.rmtree(folder, ignore_errors=True)
