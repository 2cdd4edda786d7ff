"""Maximal marginal relevance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.arguments import number, whole_number
from hybrid_rag.errors import SettingsError
from hybrid_rag.postprocessors.scaling import scaled
from hybrid_rag.rankings import Notes, Ranking
from hybrid_rag.retrievers.dense import VectorEvidence
from hybrid_rag.stages import Stage, as_ranking


@dataclass(frozen=True)
class MMR(Stage[Ranking, Ranking]):
    """Picks, again and again, the d with the most  r * score(d) - (1 - r) * max cos(d, picked).

    r is `relevance`: 1 keeps the order, 0 seeks only variety. Scores other than the dense leg's
    cosines are first scaled to spread as widely as the cosines between the hits. It reorders the
    best `depth` hits, and the rest follow; each scores 1 / rank.
    Source: Carbonell and Goldstein, SIGIR 1998.
    """

    relevance: float = 0.5
    depth: int = 20

    def __post_init__(self) -> None:
        number(self.relevance, "relevance", 0, 1)
        whole_number(self.depth, "depth", 1, 10_000)

    def run(self, batch: Sequence[Ranking]) -> list[Ranking]:
        return [self._diversify(as_ranking(ranking, "MMR")) for ranking in batch]

    def _diversify(self, ranking: Ranking) -> Ranking:
        ids = [document.id for document in ranking.documents(self.depth)]
        picked = self._picked(ranking, ids) if ids else {}
        order = [*picked, *(id for id in ranking.scores if id not in picked)]

        def note(id: str) -> dict[str, Any]:
            return {"similarity": picked.get(id)}

        return ranking.rescored("mmr", {id: 1 / n for n, id in enumerate(order, 1)}, Notes(note))

    def _picked(self, ranking: Ranking, ids: list[str]) -> dict[str, float | None]:
        """The ids in their new order, each with its greatest cosine to one before it."""
        vectors = _vectors(ranking, ids)
        gains = np.array([ranking.scores[id] for id in ids])
        if not isinstance(ranking.evidence, VectorEvidence):
            spread = max(1 - float((vectors @ vectors.T).min()), 1e-3)
            relevance = scaled(ranking.scores)
            gains = spread * np.array([relevance[id] for id in ids])
        picked: dict[str, float | None] = {ids[0]: None}
        last, nearest, taken = 0, np.full(len(ids), -1.0), np.zeros(len(ids), np.bool_)
        for _ in ids[1:]:
            taken[last], nearest = True, np.maximum(nearest, vectors @ vectors[last])
            margins = self.relevance * gains - (1 - self.relevance) * nearest
            last = int(np.where(taken, -np.inf, margins).argmax())
            picked[ids[last]] = float(nearest[last])
        return picked


def _vectors(ranking: Ranking, ids: list[str]) -> NDArray[np.float32]:
    """The direction of each document's windows together; zeros for one without a vector."""
    snapshots = [each for each in ranking.request.snapshots.values() if each.dimensions]
    if not (sizes := {snapshot.dimensions for snapshot in snapshots}):
        raise SettingsError("MMR compares the hits' vectors, and this index has none.")
    if len(sizes) > 1:
        raise SettingsError("MMR cannot compare the vectors of indexes with different embedders.")
    found = {id: each for snapshot in snapshots for id, each in snapshot.embeddings(ids).items()}
    blank = np.zeros(sizes.pop(), np.float32)
    sums = np.array([found[id].vectors.sum(axis=0) if id in found else blank for id in ids])
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1e-9))
