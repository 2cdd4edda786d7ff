"""The few rows of a segment that can be among a query's best. Import this late, as numba is.

Every row gets an estimate of its score, whose error is bounded. A rare term adds to it posting by
posting. A common one adds a table with a byte for each row, which the CPU does many rows at a time.
"""

from typing import NamedTuple

import numpy as np

from hybrid_rag.lexical import kernels
from hybrid_rag.lexical.compiling import Array
from hybrid_rag.lexical.segment import Mask, Segment

COMMON = 16  # a term in one of this many rows gets a table, at most twice the size of its postings
TABLE_ERROR = 0.007  # 1/255 for the byte, and 0.0025 for the rounded shape
GROUPS = 24  # for each row that is wanted: enough that the best seldom share one


class Located(NamedTuple):
    """A query in one segment, as the kernels take it."""

    spans: Array
    weights: Array
    rows: Array
    counts: Array
    lengths: Array
    shape: kernels.Shape


def candidates(segment: Segment, query: Located, mask: Mask, depth: int) -> Array:
    """Within the mask: the `depth` best rows that match a term, their ties, and a few more."""
    size, weights = len(mask), query.weights.tolist()
    if not (total := sum(map(abs, weights))):
        return np.empty(0, np.int64)
    estimates, longest = np.zeros(size, np.float32), max(size // COMMON, 1000)
    error = 3e-7 * len(weights)  # of single precision; scores are scaled to at most 1
    for (start, end, only), weight in zip(query.spans.tolist(), weights, strict=True):
        if end - start > longest and weight:
            table = _table(segment, (start, end, only), query.shape)
            kernels.add_table(table, weight / total, estimates)
            error += TABLE_ERROR * abs(weight) / total
    kernels.add_postings(query.spans, query.weights / total, *query[2:], longest, estimates)
    peaks = kernels.peaks(estimates, mask, min(size, GROUPS * depth))
    floor = float(np.partition(peaks, -depth)[-depth]) - error if depth < size else 0.0
    return np.asarray(kernels.above(max(floor, 0.0), estimates, mask, peaks))


def _table(segment: Segment, span: tuple[int, int, int], shape: kernels.Shape) -> Array:
    """Made when first needed. Writes move the average length, so tables use it rounded."""
    shape = shape[0], float(f"{shape[1]:.2e}"), *shape[2:]
    made_for, table = segment.tables.get(span, (None, None))
    if made_for != shape:
        table = kernels.tabulate(span, segment.rows, segment.counts, segment.lengths, shape)
        segment.tables[span] = shape, table
    return np.asarray(table)
