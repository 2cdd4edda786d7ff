"""One query's BM25 scores over one state of the postings."""

from collections.abc import Mapping, Sequence
from operator import mul

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.lexical.formula import BM25Parameters, idf
from hybrid_rag.lexical.postings import Postings
from hybrid_rag.lexical.segment import Mask

Rows = NDArray[np.int64]
Scores = NDArray[np.float64]


class Scorer:
    """`times` says how often each term counts, and `columns` how much each column does.

    `scopes` gives, by place, the only column in which a term counts.
    """

    def __init__(
        self,
        postings: Postings,
        terms: Sequence[str],
        times: Sequence[float],
        parameters: BM25Parameters,
        columns: tuple[float, ...],
        scopes: Mapping[int, int | None],
    ) -> None:
        from hybrid_rag.lexical import best, kernels

        self._best_rows, self._add_shares = best.best_rows, kernels.add_shares
        wanted = np.array([postings.vocabulary.get(term, -1) for term in terms], np.int64)
        self.holding = np.zeros(len(terms), np.int64)
        spans = [
            kernels.locate(
                wanted,
                s.terms,
                s.offsets,
                s.rows,
                s.part(postings.live)[: None if retired else 0],
                self.holding,
            )
            for s, retired in zip(postings.segments, postings.retired, strict=True)
        ]
        for place, column in scopes.items():
            for span in spans:
                span[place, 2] = 0 if column is None else column + 1
        self.idf = idf(postings.documents, self.holding) * times
        k1, b, total = parameters.k1, parameters.b, sum(map(mul, postings.lengths, columns))
        shape = k1 * (1 - b), k1 * b * postings.documents / (total or 1), *columns
        weights = self.idf * (k1 + 1)
        self._segments = [
            (s, best.Located(span, weights, s.rows, s.counts, s.lengths, shape))
            for s, span in zip(postings.segments, spans, strict=True)
        ]

    def best(self, mask: Mask, depth: int) -> tuple[list[int], list[float]]:
        """In no order: at least the `depth` best rows that match a term, and their ties."""
        rows, scores = list[int](), list[float]()
        for segment, query in self._segments:
            found, found_scores = self._best_rows(segment, query, segment.part(mask), depth)
            rows += (found + segment.first).tolist()
            scores += found_scores.tolist()
        return rows, scores

    def shares(self, rows: Rows) -> Scores:
        """Each term's part of each row's score."""
        shares = np.zeros((len(rows), len(self.idf)))
        for segment, query in self._segments:
            self._add_shares(*query, rows - segment.first, shares)
        return shares
