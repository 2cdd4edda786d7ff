"""BM25's parameters and its IDF."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.arguments import number


@dataclass(frozen=True)
class BM25Parameters:
    """score(d) = sum over query terms of idf * tf * (k1 + 1) / (tf + k1 * (1 - b + b * |d| / avg)).

    A term in the title counts `title_weight` times, in tf and in |d|, and one in a searched
    metadata field as often as that field's weight: BM25F with one b for all fields.
    Source: Robertson and Zaragoza, The Probabilistic Relevance Framework, 2009.
    """

    k1: float = 1.2
    b: float = 0.75
    title_weight: float = 2.0

    def __post_init__(self) -> None:
        for name, high in (("k1", 1000), ("b", 1), ("title_weight", 1000)):
            object.__setattr__(self, name, number(getattr(self, name), name, 0, high))


def idf(documents: int, holding: NDArray[np.int64]) -> NDArray[np.float64]:
    """ln((N - n + 0.5) / (n + 0.5) + 1), which is never negative."""
    return np.log((documents + 1) / (holding + 0.5))
