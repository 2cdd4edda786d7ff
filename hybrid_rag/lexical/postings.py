"""The inverted index as of one commit: a few segments, and exact statistics of the live rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.lexical.numbering import Numbering, Vocabulary
from hybrid_rag.lexical.segment import Mask, Row, Segment, build, merge

GROWTH = 4  # each segment is this many times the size of the next, so there are few


@dataclass(frozen=True)
class Postings:
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    segments: tuple[Segment, ...] = ()
    retired: tuple[int, ...] = ()  # per segment: rows that it holds and that are no longer live
    live: Mask = field(default_factory=lambda: np.zeros(0, np.bool_))
    documents: int = 0
    lengths: tuple[int, ...] = (0, 0)  # the live rows' terms, by column

    @classmethod
    def of(cls, vocabulary: Vocabulary, segment: Segment, live: Mask) -> "Postings":
        lengths = tuple(segment.lengths.sum(axis=0).tolist())
        return cls(vocabulary, (segment,), (0,), live, int(np.count_nonzero(live)), lengths)

    def advanced(self, live: Mask, added: Iterable[Row], number: Numbering) -> "Postings":
        """The state whose live rows are `live`, given the live ones among its new rows."""
        known = len(self.live)
        gone = np.flatnonzero(self.live > live[:known])
        lengths: NDArray[np.int64] = np.array(self.lengths)
        segments, retired = list(self.segments), list(self.retired)
        for i, segment in enumerate(segments if len(gone) else ()):
            rows = gone[(gone >= segment.first) & (gone < segment.end)] - segment.first
            lengths -= segment.lengths[rows].sum(axis=0, dtype=np.int64)
            retired[i] += len(rows)
            if retired[i] > len(segment.lengths) // GROWTH:
                segments[i], retired[i] = merge([segment], live), 0
        if len(live) > known:
            segments.append(build(known, len(live), added, len(lengths), number))
            retired.append(0)
            lengths += segments[-1].lengths.sum(axis=0, dtype=np.int64)
        start = _merge_from(segments)
        if start < len(segments) - 1:
            segments[start:], retired[start:] = [merge(segments[start:], live)], [0]
        documents, totals = int(np.count_nonzero(live)), tuple(lengths.tolist())
        return Postings(self.vocabulary, tuple(segments), tuple(retired), live, documents, totals)

    def holders(self, terms: Iterable[str], column: int | None) -> Mask:
        """The rows that have one of the terms, in this column or in any; retired ones too."""
        mask = np.zeros_like(self.live)
        for term, segment in product(terms, self.segments):
            number = self.vocabulary.get(term, -1)
            at = int(np.searchsorted(segment.terms, number))
            if number in segment.terms[at : at + 1]:
                span = slice(*segment.offsets[at : at + 2])
                there = slice(None) if column is None else segment.counts[span, column] > 0
                segment.part(mask)[segment.rows[span][there]] = True
        return mask

    def merged(self) -> "Postings":
        if len(self.segments) <= 1 and not any(self.retired):
            return self
        return replace(self, segments=(merge(self.segments, self.live),), retired=(0,))


def _merge_from(segments: list[Segment]) -> int:
    """The first of the trailing segments that are too near in size to stay apart."""
    start = len(segments) - 1
    while start > 0:
        earlier = segments[start - 1]
        if len(earlier.lengths) >= GROWTH * (segments[-1].end - earlier.end):
            break
        start -= 1
    return start
