"""BM25 as sparse vectors: a point holds each term's part without its IDF, which the server adds."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from qdrant_client import models

from hybrid_rag.documents import Document
from hybrid_rag.lexical.formula import BM25Parameters
from hybrid_rag.stores.contract import Analyze
from hybrid_rag.text import to_bytes

SPARSE = "hybrid_rag_bm25"
_TINY = 1e-6  # in place of 0, so that the term still counts in the IDF


@lru_cache(maxsize=1 << 14)
def term_index(term: str) -> int:
    return int.from_bytes(hashlib.sha256(to_bytes(term)).digest()[:4])


def sparse(weights: Mapping[str, float]) -> models.SparseVector:
    summed: dict[int, float] = {}
    for term, weight in weights.items():  # two terms may share an index
        index = term_index(term)
        summed[index] = summed.get(index, 0) + max(weight, _TINY)
    indices = sorted(summed)
    return models.SparseVector(indices=indices, values=[summed[index] for index in indices])


def length(lengths: Sequence[float], parameters: BM25Parameters) -> float:
    """From the number of terms in the body and in the title."""
    return lengths[0] + parameters.title_weight * lengths[1]


@dataclass(frozen=True)
class Counts:
    body: Counter[str]
    title: Counter[str]
    lengths: tuple[int, int]

    @classmethod
    def of(cls, document: Document, analyzer: Analyze) -> "Counts":
        body = Counter(analyzer(document.body))
        title = Counter(analyzer(document.title) if document.title else ())
        return cls(body, title, (body.total(), title.total()))

    def weights(
        self, terms: Sequence[str], parameters: BM25Parameters, average: float
    ) -> list[float]:
        k1, b, title_weight = parameters.k1, parameters.b, parameters.title_weight
        damping = k1 * (1 - b + b * length(self.lengths, parameters) / average)
        counts = (self.body.get(term, 0) + title_weight * self.title.get(term, 0) for term in terms)
        return [tf and tf * (k1 + 1) / (tf + damping) for tf in counts]

    def vector(self, parameters: BM25Parameters, average: float) -> models.SparseVector:
        terms = list({**self.body, **self.title})
        return sparse(dict(zip(terms, self.weights(terms, parameters, average), strict=True)))
