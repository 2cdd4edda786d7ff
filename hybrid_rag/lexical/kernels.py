"""The compiled loops over postings. Import this late: numba is slow to load.

`spans[t]` is the range of term t's postings in a segment's `rows` and `counts`, and then the only
column in which it counts, from 1, or 0 for all. `weights[t]` is idf * (k1 + 1). `shape` is
(k1 * (1 - b), k1 * b / average length, *each column's weight); being a tuple, it gets loops
compiled for its own number of columns.
"""

from typing import Any

import numpy as np

from hybrid_rag.lexical.compiling import Array, compiled

Shape = tuple[float, ...]

_TINY = 1e-30  # keeps the estimate of a match above 0 in single precision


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
    step = np.float32(weight / 255 + _TINY)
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
    estimates: Array,
) -> None:
    """Add the terms that have no more postings than `longest`."""
    for t in range(len(spans)):
        start, end, only = spans[t, 0], spans[t, 1], spans[t, 2]
        if end - start <= longest and weights[t]:
            for posting in range(np.uint64(start), np.uint64(end)):
                tf, row = _frequency(counts, posting, only, shape), rows[posting]
                share = weights[t] * _saturation(tf, _weighted(lengths, row, shape), shape)
                estimates[row] += np.float32(share + _TINY)


@compiled
def peaks(estimates: Array, mask: Array, groups: int) -> Array:
    """The best estimate within the mask in each group. Row r is in group r % groups."""
    best = np.zeros(groups, np.int32)
    bits = estimates.view(np.int32)  # they order as positive floats do, and their loop vectorizes
    for start in range(0, len(bits), groups):
        for group in range(np.uint64(min(groups, len(bits) - start))):
            row = np.uint64(start) + group
            best[group] = max(best[group], np.int32(bits[row] * mask[row]))
    return best.view(np.float32)


@compiled
def above(floor: float, estimates: Array, mask: Array, peaks: Array) -> Array:
    """The rows within the mask whose estimates are above `floor`."""
    found, count = np.empty(len(estimates), np.int64), 0
    for group, peak in enumerate(peaks):
        if peak > floor:
            for row in range(group, len(estimates), len(peaks)):
                if estimates[row] > floor and mask[row]:
                    found[count] = row
                    count += 1
    return found[:count].copy()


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
