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
        from hybrid_rag.lexical import kernels

        self._kernels = kernels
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
            (segment, (span, weights, segment.rows, segment.counts, segment.lengths, shape))
            for segment, span in zip(postings.segments, spans, strict=True)
        ]

    def best(self, mask: Mask, depth: int) -> tuple[Rows, Scores]:
        """In no order: at least the `depth` best rows that match a term, and their ties."""
        rows, scores = [np.empty(0, np.int64)], [np.empty(0)]
        for segment, arrays in self._segments:
            found, found_scores = self._kernels.best_rows(*arrays, segment.part(mask), depth)
            rows.append(found + segment.first)
            scores.append(found_scores)
        return np.concatenate(rows), np.concatenate(scores)

    def shares(self, rows: Rows) -> Scores:
        """Each term's part of each row's score."""
        shares = np.zeros((len(rows), len(self.idf)))
        for segment, arrays in self._segments:
            self._kernels.add_shares(*arrays, rows - segment.first, shares)
        return shares
