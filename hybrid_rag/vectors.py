"""Dense vectors, checked and of unit length so that a dot product is a cosine; and sparse ones."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.errors import HybridRagError, InputError

MAX_DIMENSIONS = 65_536


@dataclass(frozen=True, slots=True)
class Embedding:
    """A document's vectors, one row per window, and each window's (start, end) in its content."""

    vectors: NDArray[np.float32]
    spans: NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class SparseVector:
    """Weights for some tokens of a model's vocabulary, each token at most once."""

    tokens: NDArray[np.uint32]
    weights: NDArray[np.float32]

    @classmethod
    def of(cls, tokens: Any, weights: Any) -> Self:
        return cls(np.array(tokens, np.uint32), np.array(weights, np.float32))

    def shares(self, other: "SparseVector") -> dict[int, float]:
        """Each common token's part of the dot product."""
        tokens, ours, theirs = np.intersect1d(self.tokens, other.tokens, True, True)
        products = self.weights[ours].astype(np.float64) * other.weights[theirs]
        return dict(zip(tokens.tolist(), products.tolist(), strict=True))

    def dot(self, other: "SparseVector") -> float:
        return sum(self.shares(other).values(), 0.0)


def unit_rows(
    vectors: Any, count: int, origin: str, error: type[HybridRagError] = InputError
) -> NDArray[np.float32]:
    """`count` vectors of one size, scaled to length 1. `origin` opens the error message."""
    try:
        with np.errstate(over="ignore"):  # reported below, as infinity
            rows = np.asarray(vectors, np.float32)
    except (TypeError, ValueError, OverflowError) as cause:
        raise error(f"{origin}: expected lists of numbers, all of one size ({cause}).") from cause
    if rows.ndim != 2 or len(rows) != count or not 0 < rows.shape[1] <= MAX_DIMENSIONS:
        raise error(f"{origin}: expected {count} vector(s), but the shape is {rows.shape}.")
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    if not (good := np.isfinite(norms) & (norms > 0)).all():
        position = int(good.argmin())
        fault = "is all zeros" if norms[position] == 0 else "holds NaN or infinity"
        raise error(f"{origin}: vector {position} {fault}.")
    unit = np.empty(rows.shape, np.float32)
    np.divide(rows, norms[:, None], out=unit, casting="unsafe")
    return unit
