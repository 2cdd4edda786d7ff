"""A segment's best rows for a query, exactly. Import this late: numba is slow to load.

Every row gets an estimate of its score, whose error is bounded. A rare term adds to it posting by
posting. A common one adds a table with a byte for each row, which the CPU does many rows at a time.
Only the rows whose estimates come near enough to the best are scored.
"""

from typing import NamedTuple

import numpy as np

from hybrid_rag.lexical import kernels
from hybrid_rag.lexical.compiling import Array
from hybrid_rag.lexical.segment import Mask, Segment

COMMON = 16  # a term in one of this many rows gets a table, at most twice the size of its postings
TABLE_ERROR = 0.007  # 1/255 for the byte, and 0.0025 for the rounded shape


class Located(NamedTuple):
    """A query in one segment, as the kernels take it."""

    spans: Array
    weights: Array
    rows: Array
    counts: Array
    lengths: Array
    shape: kernels.Shape


def best_rows(segment: Segment, query: Located, mask: Mask, depth: int) -> tuple[Array, Array]:
    """Within the mask, with their scores: the `depth` best that match, their ties, a few more."""
    weights, longest = query.weights.tolist(), max(len(mask) // COMMON, 1000)
    estimates, scale = np.zeros(len(mask), np.float32), 1 / (sum(map(abs, weights)) or 1)
    error = 3e-7 * len(weights)  # of single precision, as no estimate is above 1
    for (start, end, only), weight in zip(query.spans.tolist(), weights, strict=True):
        if end - start > longest and weight:
            table = _table(segment, (start, end, only), query.shape)
            kernels.add_table(table, weight * scale, estimates)
            error += TABLE_ERROR * abs(weight) * scale
    kernels.add_postings(*query, longest, scale, estimates)
    found: tuple[Array, Array] = kernels.score_the_best(*query, estimates, error, mask, depth)
    return found


def _table(segment: Segment, span: tuple[int, int, int], shape: kernels.Shape) -> Array:
    """Made when first needed. Writes move the average length, so tables use it rounded."""
    shape = shape[0], float(f"{shape[1]:.2e}"), *shape[2:]
    known = segment.tables.get(span)
    if known is None or known[0] != shape:
        table = kernels.tabulate(span, segment.rows, segment.counts, segment.lengths, shape)
        known = segment.tables[span] = shape, table
    return known[1]
