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
    """The `depth` best rows within the mask and any that tie with them, with their scores.

    A term adds less than its weight. So the commonest terms, which come last, are scored only in
    rows that they could still lift among the best. The result is exact.
    Source: MaxScore, in Turtle and Flood, Query Evaluation: Strategies and Optimizations, 1995.
    """
    order = np.argsort(-weights)
    left = np.cumsum(weights[order[::-1]])[::-1] * (1 + 1e-9)  # rounding must not cost a row
    scores, floor, sample = np.zeros(len(lengths)), 5e-324, rows[:0]  # the least score above 0
    for i, t in enumerate(order):
        (start, end, only), weight = spans[t], weights[t]
        if end - start > len(sample) >= depth:  # else it would cost more than it saves
            floor = _raised(floor, scores, sample, mask, depth)
        least = floor - left[i]
        for posting in range(np.uint64(start), np.uint64(end)):
            row = rows[posting]
            if least <= 0 or scores[row] >= least:
                tf = _frequency(counts, posting, only, shape)
                scores[row] += weight * _saturation(tf, _weighted(lengths, row, shape), shape)
        if len(sample) < 20 * depth:
            sample = rows[start:end]
    found = _best(floor, scores, mask, depth)
    return found, scores[found]


@compiled
def _raised(floor: float, scores: Array, rows: Array, mask: Array, depth: int) -> float:
    """The `depth`-th best score of these rows within the mask, or `floor` if that is more."""
    best = [floor] * depth  # a heap
    for row in rows:
        if scores[row] > floor and mask[row]:
            heapq.heapreplace(best, scores[row])
            floor = best[0]
    return floor


@compiled
def _best(floor: float, scores: Array, mask: Array, depth: int) -> Array:
    best, seen = [floor] * max(1, min(depth, len(scores))), []
    for start in range(0, len(scores), 32):
        block, reached = range(np.uint64(start), np.uint64(min(start + 32, len(scores)))), False
        for row in block:  # this loop is vectorized, and most blocks need no other
            reached |= scores[row] >= floor
        if reached:
            for row in block:
                if scores[row] >= floor and mask[row]:
                    heapq.heapreplace(best, scores[row])
                    floor = best[0]
                    seen.append(row)
    return np.array([row for row in seen if scores[row] >= floor], np.int64)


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
