"""An inverted index of the rows' SPLADE vectors, read from the database when first searched."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.stores.embedded.database import Database
from hybrid_rag.threads import Lock
from hybrid_rag.vectors import SparseVector

GROWTH = 4  # each block is this many times the size of the next, so there are few


class Block(NamedTuple):
    """Postings in the order of their tokens, and then of their rows."""

    tokens: NDArray[np.uint32]
    rows: NDArray[np.uint32]
    weights: NDArray[np.float32]


class SparsePostings:
    """It only grows, so that snapshots of any age can share it."""

    def __init__(self, database: Database) -> None:
        self._database, self._size, self._lock = database, 0, Lock()
        self._blocks: list[Block] = []

    def scores(self, query: SparseVector, size: int) -> NDArray[np.float64]:
        """Of the first `size` rows, live or not."""
        with self._lock:
            if size > self._size:
                self._blocks, self._size = self._extended(size), size
            blocks, scores = self._blocks, np.zeros(self._size)
        for tokens, rows, weights in blocks:
            starts, ends = (tokens.searchsorted(query.tokens, side) for side in ("left", "right"))
            for start, end, weight in zip(starts, ends, query.weights.astype(float), strict=True):
                scores[rows[start:end]] += weight * weights[start:end]
        return scores[:size]

    def _extended(self, size: int) -> list[Block]:
        kept, merged = list(self._blocks), []
        for row, vector in self._database.sparse_vectors(range(self._size, size)):
            rows = np.full(len(vector.tokens), row, np.uint32)
            merged.append(Block(vector.tokens, rows, vector.weights))
        postings = sum(len(block.tokens) for block in merged)
        while kept and len(kept[-1].tokens) < GROWTH * postings:
            postings += len(kept[-1].tokens)
            merged.insert(0, kept.pop())
        return [*kept, _joined(merged)] if postings else kept


def _joined(blocks: Sequence[Block]) -> Block:
    tokens, rows, weights = map(np.concatenate, zip(*blocks, strict=True))
    order = tokens.argsort(kind="stable")
    return Block(tokens[order], rows[order], weights[order])
