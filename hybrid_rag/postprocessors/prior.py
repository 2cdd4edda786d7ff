"""Lets a document's quality settle near ties."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hybrid_rag.arguments import number
from hybrid_rag.documents import Document
from hybrid_rag.errors import InputTypeError
from hybrid_rag.postprocessors.scaling import scaled
from hybrid_rag.rankings import Notes, Ranking
from hybrid_rag.signals import KEY, NEUTRAL, value_of
from hybrid_rag.stages import Stage, as_ranking


@dataclass(frozen=True)
class Prior(Stage[Ranking, Ranking]):
    """score(d) = (1 - beta) * relevance(d) + beta * prior(d), plus 1 for an exact match.

    `of` is a metadata key or a function of a document. It gives a number from 0 to 1, or nothing,
    which counts as 0.5. Relevance is the score so far, min-max scaled whatever made it.
    """

    of: str | Callable[[Document], float | None] = KEY
    beta: float = 0.1

    def __post_init__(self) -> None:
        if not (isinstance(self.of, str) or callable(self.of)):
            raise InputTypeError(
                f"Prior takes a metadata key or a function, not a {type(self.of).__name__}."
            )
        number(self.beta, "beta", 0, 1)

    def run(self, batch: Sequence[Ranking]) -> list[Ranking]:
        return [self._blend(as_ranking(ranking, "Prior")) for ranking in batch]

    def _blend(self, ranking: Ranking) -> Ranking:
        priors = {document.id: self._prior(document) for document in ranking.documents()}
        relevance, exact = scaled({id: ranking.scores[id] for id in priors}), ranking.evidence.exact
        scores = {
            id: (1 - self.beta) * relevance[id] + self.beta * prior + (id in exact)
            for id, prior in priors.items()
        }

        def note(id: str) -> dict[str, Any]:
            return {"scaled": relevance.get(id), "prior": priors.get(id), "beta": self.beta}

        return ranking.rescored("prior", scores, Notes(note, exact))

    def _prior(self, document: Document) -> float:
        value = value_of(document, self.of) if isinstance(self.of, str) else self.of(document)
        if value is None:
            return NEUTRAL
        value = float(value) if isinstance(value, bool) else value
        return number(value, f"The prior of {document.id!r}", 0, 1)
