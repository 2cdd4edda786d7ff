"""A convex combination of min-max normalised scores."""

from collections.abc import Mapping
from dataclasses import dataclass

from hybrid_rag.fusion.weighted import Fusion, Legs
from hybrid_rag.rankings import Ranking


@dataclass(frozen=True)
class Linear(Fusion):
    """score(d) = sum_i w_i * (s_i(d) - min_i) / (max_i - min_i), with the w_i scaled to sum to 1.

    A leg without d adds nothing; a leg whose scores are all equal gives each its full weight.
    Source: Bruch, Gai and Ingber, An Analysis of Fusion Functions for Hybrid Retrieval, 2023.
    """

    def fuse(self, legs: Legs, weights: Mapping[str, float]) -> Ranking:
        total = sum(weights.values())
        scaled = {name: weight / total for name, weight in weights.items()}
        shares = {name: min_max(legs[name].scores, weight) for name, weight in scaled.items()}
        return self.summed(legs, shares, scaled)


def min_max(scores: Mapping[str, float], top: float = 1.0) -> dict[str, float]:
    low, high = min(scores.values(), default=0), max(scores.values(), default=0)
    return {id: top * (s - low) / (high - low) if high > low else top for id, s in scores.items()}
