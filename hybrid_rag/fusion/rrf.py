"""Reciprocal rank fusion."""

from collections.abc import Mapping
from dataclasses import dataclass

from hybrid_rag.arguments import number
from hybrid_rag.fusion.weighted import Fusion, Legs
from hybrid_rag.rankings import Ranking


@dataclass(frozen=True)
class RRF(Fusion):
    """score(d) = sum_i w_i / (k + rank_i(d)).

    Ranks start at 1; a leg without d adds nothing; ties go by id.
    Source: Cormack, Clarke and Büttcher, SIGIR 2009 (k = 60, all w_i = 1).
    """

    k: float = 60

    def __post_init__(self) -> None:
        super().__post_init__()
        number(self.k, "RRF's k", 0)

    def fuse(self, legs: Legs, weights: Mapping[str, float]) -> Ranking:
        shares = {
            name: {id: weight / (self.k + rank) for id, rank in legs[name].ranks.items()}
            for name, weight in weights.items()
        }
        return self.summed(legs, shares, weights)
