"""The compiled loops over postings. Import this late: numba is slow to load.

`spans[t]` is the range of term t's postings in a segment's `rows` and `counts`. `shape` is
(title weight, k1 * (1 - b), k1 * b / average length), and `weights[t]` is idf * (k1 + 1).
"""

import heapq
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[float, float, float]


def _compiled(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # nowhere to write the cache, as in a read-only container
        return numba.njit(nogil=True, error_model="numpy")(function)


@_compiled
def locate(
    wanted: Array, terms: Array, offsets: Array, rows: Array, live: Array, holding: Array
) -> Array:
    """Each wanted term's span. Adds its live rows to `holding`; an empty `live` means all."""
    spans = np.zeros((len(wanted), 2), np.int64)
    for t in range(len(wanted)):
        at = np.searchsorted(terms, wanted[t])
        if at < len(terms) and terms[at] == wanted[t]:
            spans[t] = offsets[at : at + 2]
            if len(live):
                for row in rows[offsets[at] : offsets[at + 1]]:
                    holding[t] += live[row]
            else:
                holding[t] += offsets[at + 1] - offsets[at]
    return spans


@_compiled
def _saturation(counts: Array, posting: int, lengths: Array, row: int, shape: Shape) -> Any:
    title_weight, fixed, per_term = shape
    tf = counts[posting, 0] + title_weight * counts[posting, 1]
    length = lengths[row, 0] + title_weight * lengths[row, 1]
    return tf / (tf + fixed + per_term * length) if tf > 0 else 0.0


@_compiled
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
        for posting in range(np.uint64(spans[t, 0]), np.uint64(spans[t, 1])):
            row = rows[posting]
            scores[row] += weights[t] * _saturation(counts, posting, lengths, row, shape)
    best = [5e-324] * max(1, min(depth, len(scores)))  # a heap; the least score above zero
    floor, seen = best[0], [0][:0]
    for row in range(len(scores)):
        if scores[row] >= floor and mask[row]:
            heapq.heapreplace(best, scores[row])
            floor = best[0]
            seen.append(row)
    found = np.array([row for row in seen if scores[row] >= floor], np.int64)
    return found, scores[found]


@_compiled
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
        start, end = spans[t]
        postings = rows[start:end]
        for i, row in enumerate(wanted):
            if 0 <= row < len(lengths):
                at = np.searchsorted(postings, row)
                if at < len(postings) and postings[at] == row:
                    shares[i, t] = weights[t] * _saturation(counts, start + at, lengths, row, shape)


@_compiled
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
                    new_counts[cursor, 0] = counts[posting, 0]
                    new_counts[cursor, 1] = counts[posting, 1]
                cursor += 1
        cursors[place] = cursor
