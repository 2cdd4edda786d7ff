"""The default fusion: each leg on a scale that the query itself sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, islice
from math import sqrt
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.analysis.codes import is_code
from hybrid_rag.fusion.exact import exact_matches, squeezed
from hybrid_rag.fusion.languages import lent
from hybrid_rag.fusion.linear import min_max
from hybrid_rag.fusion.weighted import Fusion, Legs
from hybrid_rag.lexical.formula import idf
from hybrid_rag.lexical.scoring import Scores
from hybrid_rag.rankings import DEFAULT_DEPTH, Notes, Ranking
from hybrid_rag.retrievers.bm25 import TermEvidence
from hybrid_rag.retrievers.dense import VectorEvidence


class Part(NamedTuple):
    """One leg's contribution. The arrays follow the candidates."""

    shares: Scores
    weight: float  # what a unit of the leg's own score is worth
    why: str
    exact: NDArray[np.bool_] | bool = False
    other_script: Sequence[int] = ()


@dataclass(frozen=True)
class Auto(Fusion):
    """Scores every candidate in both legs, and adds the two.

    Dense: how far the document is along the way from the 50th nearest (0) to the query itself (1).
    That is the same scale for an embedder whose cosines spread widely and one whose do not.

    BM25: its score over sqrt(M * U), where M is the IDF of all the query's terms and U that of a
    unique one. Chance matches grow as the root of a query's length, so each real one keeps its
    worth, while terms that the corpus lacks, as in another language, make strays count for little.
    A document in another script gets the share of the best that the dense leg puts behind it.

    A document with every serial code of the query, or every term of a query that has a code,
    goes before the rest. Any other leg adds its min-max score. Scores are squeezed into (0, 1).
    """

    # benchmarks/left_out.py checks these, leaving out one data set at a time.
    KEYWORDS: ClassVar[float] = 0.35  # BM25's weight
    OVERLAP: ClassVar[float] = 0.5  # the discount on a term that the dense leg's best all have
    CODES: ClassVar[float] = 2.0  # a code's weight beside a word's: embedders blur codes

    def fuse(self, legs: Legs, weights: Mapping[str, float]) -> Ranking:
        place = {id: i for i, id in enumerate({id: None for n in weights for id in legs[n].scores})}
        ids = list(place)
        dense = {
            name: _closeness(legs[name], ids)
            for name in weights
            if legs[name].scores and isinstance(legs[name].evidence, VectorEvidence)
        }
        nearest = [place[id] for name in dense for id in islice(legs[name].scores, 20)]
        closeness = sum((part.shares for part in dense.values()), np.zeros(len(ids)))
        parts = {n: dense.get(n) or self._part(legs[n], ids, nearest, closeness) for n in weights}
        total, exact = np.zeros(len(ids)), np.zeros(len(ids), np.bool_)
        for name, part in parts.items():
            total += weights[name] * part.shares
            exact |= part.exact
        other_script = {place for part in parts.values() for place in part.other_script}

        def note(id: str) -> dict[str, Any]:
            return {
                "method": "auto",
                "weights": {name: weights[name] * part.weight for name, part in parts.items()},
                "why": {name: part.why for name, part in parts.items()},
                "shares": {n: weights[n] * float(p.shares[place[id]]) for n, p in parts.items()},
                "exact": bool(exact[place[id]]),
                **({"other_script": True} if place[id] in other_script else {}),
            }

        scores = dict(zip(ids, squeezed(total, exact).tolist(), strict=True))
        return self.ranking(legs, scores, Notes(note, frozenset(compress(ids, exact.tolist()))))

    def _part(
        self, leg: Ranking, ids: Sequence[str], nearest: list[int], closeness: Scores
    ) -> Part:
        if not leg.scores:
            return Part(np.zeros(len(ids)), 0.0, "it found nothing")
        if isinstance(leg.evidence, TermEvidence):
            return self._keywords(leg.evidence, leg.request.query, ids, nearest, closeness)
        scaled = min_max(leg.scores)
        return Part(np.array([scaled.get(id, 0.0) for id in ids]), 1.0, "min-max of its scores")

    def _keywords(
        self,
        leg: TermEvidence,
        query: str,
        ids: Sequence[str],
        nearest: list[int],
        closeness: Scores,
    ) -> Part:
        shares, terms, mass = leg.search.shares(ids), leg.terms, float(leg.search.idf.sum())
        has = shares > 0
        weight = self.KEYWORDS / sqrt(mass * float(idf(max(leg.snapshot.count(), 2), np.array(1))))
        factors = 1 - self.OVERLAP / max(len(nearest), 1) * has[nearest].sum(axis=0)
        why = f"the corpus has {leg.known:.0%} of the IDF of the query's {len(terms)} terms"
        exact: Any = False
        if codes := [i for i, term in enumerate(terms) if is_code(term)]:
            factors[[i for i in codes if len(terms[i]) >= 3]] *= self.CODES
            exact = exact_matches(terms, has)
            why += f"; codes: {' '.join(terms[i] for i in codes[:8])}"
        # Not a matrix product: BLAS rounds rows differently, which would split ties.
        total = weight * (shares * factors).sum(axis=1)
        loans = lent(leg, query, ids, has, total, closeness) if nearest else {}
        total[list(loans)] = list(loans.values())
        return Part(total, weight, why, exact, list(loans))


def _closeness(leg: Ranking, ids: Sequence[str]) -> Part:
    cosines = {**leg.evidence.score([id for id in ids if id not in leg.scores]), **leg.scores}
    *_, cut = islice(leg.scores.values(), DEFAULT_DEPTH)
    reach = max(1 - cut, 1e-6)
    distance = (1 - np.array([cosines.get(id, cut) for id in ids])) / reach
    # Past the cut it levels off towards -1, so that a keyword match is never buried.
    shares = (1 - distance) / np.maximum(distance, 1)
    return Part(shares, 1 / reach, f"measured from the cosine at its cut, {cut:.3f}")
