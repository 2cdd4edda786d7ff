"""Immutable postings for a range of rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.lexical.numbering import Numbering

Mask = NDArray[np.bool_]
Row = tuple[int, Sequence[Sequence[str]]]  # its number, and its texts in each column


@dataclass(frozen=True)
class Segment:
    """Term `terms[i]` has the postings from `offsets[i]` to `offsets[i + 1]`, in row order."""

    first: int  # `rows` and `lengths` count from this row
    terms: NDArray[np.int64]
    offsets: NDArray[np.int64]
    rows: NDArray[np.uint32]
    counts: NDArray[np.uint16]  # per posting and column: the body, the title, each field
    lengths: NDArray[np.uint32]  # per row and column
    tables: dict[Any, tuple[Any, NDArray[np.uint8]]] = field(default_factory=dict)  # for `best`

    @property
    def end(self) -> int:
        return self.first + len(self.lengths)

    def part(self, mask: Mask) -> Mask:
        return mask[self.first : self.end]


def build(first: int, end: int, added: Iterable[Row], width: int, number: Numbering) -> Segment:
    """A segment for the rows from `first` to `end`, with `width` columns."""
    bits, texts, places = (width - 1).bit_length(), list[str](), list[int]()
    for row, columns in added:
        for place, each in enumerate(columns, (row - first) << bits):
            texts += each
            places += [place] * len(each)
    tokens = number(texts)
    cells = np.array(places, np.int64)[tokens.texts]
    sizes = np.bincount(cells, minlength=(end - first) << bits)
    lengths = sizes.reshape(end - first, -1)[:, :width].astype(np.uint32)
    # One sortable key per token: its term, then its row, then its column.
    keys = tokens.terms.astype(np.int64) << 32 | cells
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
    from hybrid_rag.lexical.merging import copy_live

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
