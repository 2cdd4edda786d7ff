"""Immutable postings for a range of rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Analyzed = tuple[int, Sequence[bytes]]  # a row, and its terms' packed numbers in each column


@dataclass(frozen=True)
class Segment:
    """Term `terms[i]` has the postings from `offsets[i]` to `offsets[i + 1]`, in row order."""

    first: int  # `rows` and `lengths` count from this row
    terms: NDArray[np.int64]
    offsets: NDArray[np.int64]
    rows: NDArray[np.uint32]
    counts: NDArray[np.uint16]  # per posting and column: the body, the title, each field
    lengths: NDArray[np.uint32]  # per row and column

    @property
    def end(self) -> int:
        return self.first + len(self.lengths)

    def part(self, mask: Mask) -> Mask:
        return mask[self.first : self.end]


def build(first: int, end: int, analyzed: Iterable[Analyzed], width: int) -> Segment:
    """A segment for the rows from `first` to `end`, with `width` columns."""
    cells = [b""] * ((end - first) * width)
    for row, columns in analyzed:
        cells[(row - first) * width : (row - first + 1) * width] = columns
    lengths = np.array([*map(len, cells)], np.uint32).reshape(-1, width) // 4
    tokens = b"".join(cells)
    # One sortable key per token: its term, then its row, then its column.
    bits = (width - 1).bit_length()
    places = np.arange(len(lengths))[:, None] << bits | np.arange(width)
    keys = np.frombuffer(tokens, np.uint32).astype(np.int64) << 32
    keys |= np.repeat(places.ravel(), lengths.ravel())
    keys.sort()
    postings, column = _run_starts(keys >> bits), keys.astype(np.uint8) & (1 << bits) - 1
    others = [np.add.reduceat(column == c, postings[:-1], dtype=np.int64) for c in range(1, width)]
    counts = np.stack([np.diff(postings) - sum(others), *others], axis=1)
    keys = keys[postings[:-1]]
    offsets = _run_starts(keys >> 32)
    rows = ((keys & 0xFFFFFFFF) >> bits).astype(np.uint32)
    capped = np.minimum(counts, 0xFFFF).astype(np.uint16)  # BM25 saturated long before
    return Segment(first, keys[offsets[:-1]] >> 32, offsets, rows, capped, lengths)


def _run_starts(values: NDArray[Any]) -> NDArray[np.int64]:
    """Where each run of equal values starts, and then the end."""
    starts = np.ones(len(values) + 1, np.bool_)
    starts[1:-1] = values[1:] != values[:-1]
    return np.flatnonzero(starts)


def merge(segments: Sequence[Segment], live: Mask) -> Segment:
    """One segment for adjacent ones, without their retired rows."""
    from hybrid_rag.lexical.kernels import copy_live

    first, terms = segments[0].first, np.sort(np.concatenate([s.terms for s in segments]))
    terms = terms[_run_starts(terms)[:-1]]
    sources = [
        (
            np.searchsorted(terms, s.terms),
            s.offsets,
            s.rows,
            s.counts,
            s.part(live),
            s.first - first,
        )
        for s in segments
    ]
    sizes, width = np.zeros(len(terms), np.int64), segments[0].counts.shape[1]
    for source in sources:
        copy_live(*source, sizes, np.empty(0, np.uint32), np.empty((0, width), np.uint16))
    ends = np.cumsum(sizes)
    rows, counts = np.empty(sizes.sum(), np.uint32), np.empty((sizes.sum(), width), np.uint16)
    cursors = ends - sizes
    for source in sources:
        copy_live(*source, cursors, rows, counts)
    lengths = np.concatenate([s.lengths * s.part(live)[:, None] for s in segments])
    return Segment(first, terms[sizes > 0], np.append(0, ends[sizes > 0]), rows, counts, lengths)
