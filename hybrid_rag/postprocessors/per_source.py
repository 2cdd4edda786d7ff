"""Keeps one file from filling the list."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hybrid_rag.arguments import strings, whole_number
from hybrid_rag.filters import identity
from hybrid_rag.rankings import Notes, Ranking
from hybrid_rag.signals import value_of
from hybrid_rag.stages import Stage, as_ranking


@dataclass(frozen=True)
class PerSource(Stage[Ranking, Ranking]):
    """Keeps the best `n` hits of each source, or of each value of the metadata `key`.

    A hit without one is kept. It chooses among the legs' candidates, so raise `candidates`
    where one source could fill them all.
    """

    n: int = 1
    key: str = "$source"

    def __post_init__(self) -> None:
        whole_number(self.n, "n", 1)
        strings([self.key], "key")

    def run(self, batch: Sequence[Ranking]) -> list[Ranking]:
        return [self._cap(as_ranking(ranking, "PerSource")) for ranking in batch]

    def _cap(self, ranking: Ranking) -> Ranking:
        seen: Counter[Any] = Counter()
        places: dict[str, int] = {}
        for document in ranking.documents():
            group = identity(value_of(document, self.key))
            seen[group] += 1
            places[document.id] = 1 if group is None else seen[group]
        scores = {id: ranking.scores[id] for id, place in places.items() if place <= self.n}
        notes = Notes(lambda id: {"place": places.get(id)}, ranking.evidence.exact)
        return ranking.rescored("per_source", scores, notes)
