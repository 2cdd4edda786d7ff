"""BM25 as sparse vectors: a point holds each term's part without its IDF, which the server adds."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from operator import mul

from qdrant_client import models

from hybrid_rag.analysis.schema import Schema, Term, bare
from hybrid_rag.documents import Document
from hybrid_rag.lexical.formula import BM25Parameters
from hybrid_rag.text import to_bytes

SPARSE = "hybrid_rag_bm25"
_TINY = 1e-6  # in place of 0, so that the term still counts in the IDF


@lru_cache(maxsize=1 << 14)
def term_index(term: str) -> int:
    return int.from_bytes(hashlib.sha256(to_bytes(term)).digest()[:4])


def sparse(weights: Iterable[tuple[str, float]]) -> models.SparseVector:
    summed: dict[int, float] = {}
    for term, weight in weights:  # two terms may share an index
        index = term_index(term)
        summed[index] = summed.get(index, 0) + max(weight, _TINY)
    indices = sorted(summed)
    return models.SparseVector(indices=indices, values=[summed[index] for index in indices])


def length(lengths: Sequence[float], columns: Sequence[float]) -> float:
    """From each column's number of terms and its weight. Points lag behind a change of fields."""
    return sum(map(mul, lengths, columns), 0.0)


def sought(term: str) -> str:
    """What points hold a query's term as. The body has no entries of its own: it is most of all."""
    return bare(term) if getattr(term, "field", "") == "text" else term


@dataclass(frozen=True)
class Counts:
    schema: Schema
    columns: list[Counter[str]]

    @classmethod
    def of(cls, document: Document, schema: Schema) -> "Counts":
        return cls(schema, [Counter(terms) for terms in schema.terms(document)])

    @property
    def lengths(self) -> list[int]:
        return [column.total() for column in self.columns]

    def weights(self, terms: Sequence[str], bm25: BM25Parameters, average: float) -> list[float]:
        k1, b, columns = bm25.k1, bm25.b, self.schema.weights(bm25.title_weight)
        damping = k1 * (1 - b + b * length(self.lengths, columns) / average)
        counts = [0.0] * len(terms)
        for weight, column in zip(columns, self.columns, strict=True):
            if column:
                counts = [n + weight * column.get(t, 0) for n, t in zip(counts, terms, strict=True)]
        for place, only in self.schema.scopes(terms).items():
            word = bare(terms[place])
            counts[place] = sum(
                weight * self.columns[i][word]
                for i, weight in enumerate(columns)
                if only in (None, i)
            )
        return [tf and tf * (k1 + 1) / (tf + damping) for tf in counts]

    def vector(self, bm25: BM25Parameters, average: float) -> models.SparseVector:
        """Each term over all columns, and once more for each one but the body that has it."""
        fields = zip(self.schema.names[1:], self.columns[1:], strict=True)
        scoped = (Term(term, name) for name, column in fields for term in column)
        terms = list(dict.fromkeys(chain(*self.columns, scoped)))
        return sparse(zip(terms, self.weights(terms, bm25, average), strict=True))
