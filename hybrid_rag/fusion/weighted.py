"""What the fusion rules share: a weight for each leg, and a sum of the legs' shares."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import fsum
from typing import Any

from hybrid_rag.arguments import number
from hybrid_rag.errors import InputError, InputTypeError
from hybrid_rag.rankings import Notes, Ranking
from hybrid_rag.stages import Stage

Legs = Mapping[str, Ranking]


@dataclass(frozen=True, kw_only=True)
class Fusion(Stage[Legs, Ranking]):
    """`weights` go by leg name. A leg that is not named weighs 1; one that weighs 0 is left out."""

    weights: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.weights, Mapping | None):
            raise InputTypeError("weights go by leg name: weights={'bm25': 0.4, 'dense': 0.6}.")
        for name, weight in (self.weights or {}).items():
            number(weight, f"The weight of {name}", 0)

    @abstractmethod
    def fuse(self, legs: Legs, weights: Mapping[str, float]) -> Ranking:
        """`weights` has the legs that count."""

    def run(self, batch: Sequence[Legs]) -> list[Ranking]:
        return [self.fuse(legs, self._weights(legs)) for legs in batch]

    def _weights(self, legs: Legs) -> dict[str, float]:
        rule, given = type(self).__name__, self.weights or {}
        if not isinstance(legs, Mapping):
            raise InputTypeError(f"{rule} fuses several legs: put Gather(...) before it.")
        if unknown := given.keys() - legs.keys():
            raise InputError(
                f"{rule} has weights for {sorted(unknown)}, but the legs are {list(legs)}."
            )
        weights = {name: weight for name in legs if (weight := float(given.get(name, 1)))}
        if not weights:
            raise InputError(f"{rule} needs a leg whose weight is above 0.")
        return weights

    def summed(
        self, legs: Legs, shares: Mapping[str, Mapping[str, float]], weights: Mapping[str, float]
    ) -> Ranking:
        """The ranking by the sum of each leg's share."""
        parts: dict[str, list[float]] = {}
        for by_id in shares.values():
            for id, share in by_id.items():
                parts.setdefault(id, []).append(share)

        def note(id: str) -> dict[str, Any]:
            own = {name: by_id.get(id, 0.0) for name, by_id in shares.items()}
            return {"method": type(self).__name__.lower(), "weights": dict(weights), "shares": own}

        # Plain sum rounds differently by input order, which would split ties.
        return self.ranking(legs, {id: fsum(values) for id, values in parts.items()}, Notes(note))

    def ranking(self, legs: Legs, scores: Mapping[str, float], notes: Notes) -> Ranking:
        sources = list(legs.values())
        return Ranking(sources[0].request, scores, name="fusion", sources=sources, evidence=notes)
