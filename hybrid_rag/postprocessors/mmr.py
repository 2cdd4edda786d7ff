"""Maximal marginal relevance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.arguments import number, whole_number
from hybrid_rag.errors import SettingsError
from hybrid_rag.rankings import Ranking
from hybrid_rag.stages import Stage, as_ranking


@dataclass(frozen=True)
class MMR(Stage[Ranking, Ranking]):
    """Picks, again and again, the d with the most  r * score(d) - (1 - r) * max cos(d, picked).

    r is `relevance`: 1 keeps the order, 0 seeks only variety. Put it after a stage whose scores
    are on a cosine's scale: the dense leg, `Auto` or `Linear`. It keeps the best `depth` hits,
    and scores each 1 / rank. Source: Carbonell and Goldstein, SIGIR 1998.
    """

    relevance: float = 0.5
    depth: int = 20

    def __post_init__(self) -> None:
        number(self.relevance, "relevance", 0, 1)
        whole_number(self.depth, "depth", 1, 10_000)

    def run(self, batch: Sequence[Ranking]) -> list[Ranking]:
        return [self._diversify(as_ranking(ranking, "MMR")) for ranking in batch]

    def _diversify(self, ranking: Ranking) -> Ranking:
        ids = list(ranking.scores)[: self.depth]
        if not ids:
            return ranking.rescored("mmr", {})
        vectors = _vectors(ranking, ids)
        gains = self.relevance * np.array([ranking.scores[id] for id in ids])
        picked, nearest = [0], np.full(len(ids), -1.0)
        while len(picked) < len(ids):
            nearest = np.maximum(nearest, vectors @ vectors[picked[-1]])
            margins = gains - (1 - self.relevance) * nearest
            margins[picked] = -np.inf
            picked.append(int(margins.argmax()))
        return ranking.rescored("mmr", {ids[i]: 1 / rank for rank, i in enumerate(picked, 1)})


def _vectors(ranking: Ranking, ids: list[str]) -> NDArray[np.float32]:
    """The direction of each document's windows together; zeros for one without a vector."""
    sums = {
        id: embedding.vectors.sum(axis=0)
        for snapshot in ranking.request.snapshots.values()
        for id, embedding in snapshot.embeddings(ids).items()
    }
    if not sums:
        raise SettingsError("MMR compares the hits' vectors, and this index has none.")
    blank = np.zeros_like(next(iter(sums.values())))
    return np.array([sums[id] / np.linalg.norm(sums[id]) if id in sums else blank for id in ids])
