"""Immutable postings for a range of rows."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Analyzed = tuple[int, Sequence[str], Sequence[str]]  # a row, its body's terms, its title's


@dataclass(frozen=True)
class Segment:
    """Term `terms[i]` has the postings from `offsets[i]` to `offsets[i + 1]`, in row order."""

    first: int  # `rows` and `lengths` count from this row
    terms: NDArray[np.int64]
    offsets: NDArray[np.int64]
    rows: NDArray[np.uint32]
    counts: NDArray[np.uint16]  # per posting: in the body, in the title
    lengths: NDArray[np.uint32]  # per row: of the body, of the title

    @property
    def end(self) -> int:
        return self.first + len(self.lengths)

    def part(self, mask: Mask) -> Mask:
        return mask[self.first : self.end]


def build(
    first: int, end: int, analyzed: Iterable[Analyzed], numbers: Mapping[str, int]
) -> Segment:
    """A segment for the rows from `first` to `end`. `numbers` must number any term asked of it."""
    lengths, tokens, number = np.zeros((end - first, 2), np.uint32), array("I"), numbers.__getitem__
    for row, body, title in analyzed:
        lengths[row - first] = len(body), len(title)
        tokens.fromlist([*map(number, body), *map(number, title)])
    # One sortable key per token: its term, then its row, then whether it is in the title.
    keys = np.frombuffer(tokens, np.uint32).astype(np.int64) << 32
    keys |= np.repeat(np.arange(lengths.size), lengths.ravel())
    keys.sort()
    postings = _run_starts(keys >> 1)
    in_title = np.add.reduceat(keys & 1, postings[:-1])
    counts = np.stack([np.diff(postings) - in_title, in_title], axis=1)
    keys = keys[postings[:-1]]
    offsets = _run_starts(keys >> 32)
    rows = ((keys & 0xFFFFFFFF) >> 1).astype(np.uint32)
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
    sizes = np.zeros(len(terms), np.int64)
    for source in sources:
        copy_live(*source, sizes, np.empty(0, np.uint32), np.empty((0, 2), np.uint16))
    ends = np.cumsum(sizes)
    rows, counts = np.empty(sizes.sum(), np.uint32), np.empty((sizes.sum(), 2), np.uint16)
    cursors = ends - sizes
    for source in sources:
        copy_live(*source, cursors, rows, counts)
    lengths = np.concatenate([s.lengths * s.part(live)[:, None] for s in segments])
    return Segment(first, terms[sizes > 0], np.append(0, ends[sizes > 0]), rows, counts, lengths)
