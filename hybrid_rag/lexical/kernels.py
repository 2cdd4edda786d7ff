"""The compiled loops over postings. Import this late: numba is slow to load.

`spans[t]` is the range of term t's postings in a segment's `rows` and `counts`, and then the only
column in which it counts, from 1, or 0 for all. `weights[t]` is idf * (k1 + 1). `shape` is
(k1 * (1 - b), k1 * b / average length, *each column's weight); being a tuple, it gets loops
compiled for its own number of columns.
"""

import heapq
from typing import Any

import numpy as np

from hybrid_rag.lexical.compiling import Array, compiled

Shape = tuple[float, ...]


@compiled
def locate(
    wanted: Array, terms: Array, offsets: Array, rows: Array, live: Array, holding: Array
) -> Array:
    """Each wanted term's span. Adds its live rows to `holding`; an empty `live` means all."""
    spans = np.zeros((len(wanted), 3), np.int64)
    for t in range(len(wanted)):
        at = np.searchsorted(terms, wanted[t])
        if at < len(terms) and terms[at] == wanted[t]:
            spans[t, :2] = offsets[at : at + 2]
            if len(live):
                for row in rows[offsets[at] : offsets[at + 1]]:
                    holding[t] += live[row]
            else:
                holding[t] += offsets[at + 1] - offsets[at]
    return spans


@compiled
def _weighted(table: Array, at: int, shape: Shape) -> Any:
    total = table[at, 0] + shape[3] * table[at, 1]  # the body's weight is 1
    for column in range(2, len(shape) - 2):
        total += shape[column + 2] * table[at, column]
    return total


@compiled
def _saturation(tf: float, length: float, shape: Shape) -> Any:
    return tf / (tf + shape[0] + shape[1] * length) if tf > 0 else 0.0


@compiled
def _frequency(counts: Array, posting: int, only: int, shape: Shape) -> Any:
    """A column that is asked for by name counts even if its weight is 0."""
    if only:
        return (shape[only + 1] or 1.0) * counts[posting, only - 1]
    return _weighted(counts, posting, shape)


@compiled
def best_rows(
    spans: Array,
    weights: Array,
    rows: Array,
    counts: Array,
    lengths: Array,
    shape: Shape,
    mask: Array,
    depth: int,
) -> tuple[Array, Array]:
    """The `depth` best rows within the mask and any that tie with them, with their scores."""
    scores = np.zeros(len(lengths))
    for t in range(len(spans)):
        only = spans[t, 2]
        for posting in range(np.uint64(spans[t, 0]), np.uint64(spans[t, 1])):
            row, tf = rows[posting], _frequency(counts, posting, only, shape)
            scores[row] += weights[t] * _saturation(tf, _weighted(lengths, row, shape), shape)
    best = [5e-324] * max(1, min(depth, len(scores)))  # a heap; the least score above zero
    floor, seen = best[0], [0][:0]
    for row in range(len(scores)):
        if scores[row] >= floor and mask[row]:
            heapq.heapreplace(best, scores[row])
            floor = best[0]
            seen.append(row)
    found = np.array([row for row in seen if scores[row] >= floor], np.int64)
    return found, scores[found]


@compiled
def add_shares(
    spans: Array,
    weights: Array,
    rows: Array,
    counts: Array,
    lengths: Array,
    shape: Shape,
    wanted: Array,
    shares: Array,
) -> None:
    """Set `shares[i, t]` to term t's part of row `wanted[i]`'s score, if the row is here."""
    for t in range(len(spans)):
        start, end, only = spans[t]
        postings = rows[start:end]
        for i, row in enumerate(wanted):
            if 0 <= row < len(lengths):
                at = np.searchsorted(postings, row)
                if at < len(postings) and postings[at] == row:
                    tf = _frequency(counts, start + at, only, shape)
                    length = _weighted(lengths, row, shape)
                    shares[i, t] = weights[t] * _saturation(tf, length, shape)


@compiled
def copy_live(
    places: Array,
    offsets: Array,
    rows: Array,
    counts: Array,
    live: Array,
    shift: int,
    cursors: Array,
    new_rows: Array,
    new_counts: Array,
) -> None:
    """Append each term's live postings at `cursors[places[term]]`, or only count them if there
    is nowhere to write."""
    for term, place in enumerate(places):
        cursor = cursors[place]
        for posting in range(offsets[term], offsets[term + 1]):
            if live[rows[posting]]:
                if len(new_rows):
                    new_rows[cursor] = rows[posting] + shift
                    for column in range(counts.shape[1]):
                        new_counts[cursor, column] = counts[posting, column]
                cursor += 1
        cursors[place] = cursor
