"""One query against one snapshot: by terms, by a sparse vector, or by a dense one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from hybrid_rag.filters import Filter
from hybrid_rag.lexical.scoring import Scorer, Scores
from hybrid_rag.stores.embedded.nearest.shard import Best, Shard
from hybrid_rag.stores.embedded.sparse import SparsePostings
from hybrid_rag.vectors import SparseVector

if TYPE_CHECKING:
    from hybrid_rag.stores.embedded.snapshot import EmbeddedSnapshot


class _Local:
    def expect(self, filter: Filter | None, depth: int) -> None:
        """There is no trip to save."""


class Terms(_Local):
    def __init__(self, snapshot: "EmbeddedSnapshot", scorer: Scorer) -> None:
        self._snapshot, self._scorer = snapshot, scorer
        self.idf, self.holding = scorer.idf, scorer.holding

    def best(self, filter: Filter | None, depth: int) -> dict[str, float]:
        return self._snapshot.top(*self._scorer.best(self._snapshot.mask(filter), depth), depth)

    def shares(self, ids: Sequence[str]) -> Scores:
        return self._scorer.shares(np.array(self._snapshot.rows(ids), np.int64))


class Products(_Local):
    def __init__(
        self, snapshot: "EmbeddedSnapshot", postings: SparsePostings, vector: SparseVector
    ) -> None:
        self._snapshot, self._postings, self._vector = snapshot, postings, vector

    def best(self, filter: Filter | None, depth: int) -> dict[str, float]:
        mask = self._snapshot.mask(filter)
        scores = self._postings.scores(self._vector, len(mask))
        rows = np.flatnonzero(mask & (scores > 0))
        if len(rows) > depth:
            rows = rows[scores[rows] >= np.partition(scores[rows], -depth)[-depth]]
        return self._snapshot.top(rows.tolist(), scores[rows].tolist(), depth)


class Neighbours(_Local):
    def __init__(self, snapshot: "EmbeddedSnapshot", shard: Shard, vector: list[float]) -> None:
        self._snapshot, self._shard, self._vector = snapshot, shard, vector
        self._known: Best = {}

    def best(self, filter: Filter | None, depth: int) -> dict[str, float]:
        self._known = self._shard.best(self._vector, self._snapshot.mask(filter), depth)
        return self._snapshot.top(self._known, [score for score, _ in self._known.values()], depth)

    def score(self, ids: Sequence[str]) -> dict[str, float]:
        return {id: score for id, (score, _) in self._scored(ids).items()}

    def passages(self, ids: Sequence[str]) -> dict[str, tuple[int, int]]:
        rows, windows = self._snapshot.rows(ids), self._shard.windows
        long = [id for id, row in zip(ids, rows, strict=True) if row >= 0 and windows[row] > 1]
        if not long:
            return {}
        best, embeddings = self._scored(long), self._snapshot.embeddings(long)
        return {id: tuple(each.spans[best[id][1]].tolist()) for id, each in embeddings.items()}

    def _scored(self, ids: Sequence[str]) -> dict[str, tuple[float, int]]:
        rows, known = self._snapshot.rows(ids), self._known
        if unknown := [row for row in rows if row >= 0 and row not in known]:
            known |= self._shard.score(self._vector, unknown)
        return {id: known[row] for id, row in zip(ids, rows, strict=True) if row in known}
