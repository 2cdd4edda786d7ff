"""The compiled loops of a search. Import this late: numba is slow to load.

`spans[t]` is the range of term t's postings in a segment's `rows` and `counts`, and then the only
column in which it counts, from 1, or 0 for all. `weights[t]` is idf * (k1 + 1). `shape` is
(k1 * (1 - b), k1 * b / average length, *each column's weight); being a tuple, it gets loops
compiled for its own number of columns.

They share a file because numba's cache does not notice a change in another.
"""

from typing import Any

import numpy as np

from hybrid_rag.lexical.compiling import Array, compiled

Shape = tuple[float, ...]

GROUPS = 24  # for each row that is wanted: enough that the best seldom share one
TINY = 1e-30  # keeps the estimate of a match above 0 in single precision


@compiled
def locate(
    wanted: Array, terms: Array, offsets: Array, rows: Array, live: Array, holding: Array
) -> Array:
    """Each wanted term's span. Adds its live rows to `holding`; an empty `live` means all."""
    spans = np.zeros((len(wanted), 3), np.int64)
    for t in range(len(wanted)):
        at = np.searchsorted(terms, wanted[t])
        if at < len(terms) and terms[at] == wanted[t]:
            spans[t, 0], spans[t, 1] = offsets[at], offsets[at + 1]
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
    """Add term t's part of row `wanted[i]`'s score to `shares[i, t]`, or to its only column."""
    places = np.empty(len(wanted), np.uint64)
    for t in range(len(spans)):
        start, end, only = spans[t, 0], spans[t, 1], spans[t, 2]
        places[:], left = start, end - start
        while left > 1:  # all the binary searches in step, so that their waits for memory overlap
            half = np.uint64(left >> 1)
            for i in range(len(wanted)):
                places[i] += half * np.uint64(rows[places[i] + half] <= wanted[i])
            left -= left >> 1
        for i in range(len(wanted) if left else 0):
            if rows[places[i]] == wanted[i]:
                tf = _frequency(counts, places[i], only, shape)
                length = _weighted(lengths, wanted[i], shape)
                shares[i, t % shares.shape[1]] += weights[t] * _saturation(tf, length, shape)


@compiled
def tabulate(
    span: tuple[int, int, int], rows: Array, counts: Array, lengths: Array, shape: Shape
) -> Array:
    """A term's saturation in every row, in 255ths, rounded up."""
    table = np.zeros(len(lengths), np.uint8)
    for posting in range(np.uint64(span[0]), np.uint64(span[1])):
        tf, row = _frequency(counts, posting, span[2], shape), rows[posting]
        table[row] = np.ceil(255 * _saturation(tf, _weighted(lengths, row, shape), shape))
    return table


@compiled
def add_table(table: Array, weight: float, estimates: Array) -> None:
    step = np.float32(weight / 255 + TINY)
    for row in range(len(table)):
        estimates[row] += step * np.float32(table[row])


@compiled
def add_postings(
    spans: Array,
    weights: Array,
    rows: Array,
    counts: Array,
    lengths: Array,
    shape: Shape,
    longest: int,
    scale: float,
    estimates: Array,
) -> None:
    """Add the terms that have no more postings than `longest`."""
    for t in range(len(spans)):
        start, end, only, weight = spans[t, 0], spans[t, 1], spans[t, 2], weights[t] * scale
        if end - start <= longest and weights[t]:
            for posting in range(np.uint64(start), np.uint64(end)):
                tf, row = _frequency(counts, posting, only, shape), rows[posting]
                share = weight * _saturation(tf, _weighted(lengths, row, shape), shape)
                estimates[row] += np.float32(share + TINY)


@compiled
def score_the_best(
    spans: Array,
    weights: Array,
    rows: Array,
    counts: Array,
    lengths: Array,
    shape: Shape,
    estimates: Array,
    error: float,
    mask: Array,
    depth: int,
) -> tuple[Array, Array]:
    """The rows whose estimates are within `error` of the best `depth`, and their scores."""
    found = _near_the_best(estimates, error, mask, depth)
    scores, kept = np.zeros((len(found), 1)), 0
    add_shares(spans, weights, rows, counts, lengths, shape, found, scores)
    for i in range(len(found)):
        found[kept], scores[kept, 0] = found[i], scores[i, 0]
        kept += scores[i, 0] > 0
    return found[:kept], scores[:kept, 0]


@compiled
def _near_the_best(estimates: Array, error: float, mask: Array, depth: int) -> Array:
    """Row r is in group r % groups. The groups' `depth`-th best peak is a floor for the rows'."""
    size, groups = len(estimates), min(len(estimates), GROUPS * depth)
    bits = estimates.view(np.int32)  # they order as positive floats do, and their loops vectorize
    peaks = np.zeros(groups, np.int32)
    for start in range(0, size, groups):
        for i in range(np.uint64(min(groups, size - start))):
            at = np.uint64(start) + i
            peaks[i] = max(peaks[i], np.int32(bits[at] * mask[at]))
    floor = max(float(np.int32(_reached_by(depth, peaks)).view(np.float32)) - error, 0.0)
    found, count = np.empty(size, np.int64), 0
    for group, peak in enumerate(peaks.view(np.float32)):
        if peak > floor:
            for row in range(group, size, groups):
                if estimates[row] > floor and mask[row]:
                    found[count] = row
                    count += 1
    return found[:count]


@compiled
def _reached_by(count: int, values: Array) -> int:
    """The greatest number that `count` of the values reach, or 0; bit by bit, less the last 12."""
    floor = 0
    for bit in range(30, 11, -1):
        higher, reaching = np.int32(floor | 1 << bit), 0
        for i in range(len(values)):
            reaching += values[i] >= higher
        floor |= (reaching >= count) << bit
    return floor
