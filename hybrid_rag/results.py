"""What a search returns."""

from hybrid_rag.rankings import Hit, Ranking


class Hits(list[Hit]):
    """A query's hits, best first."""

    @classmethod
    def of(cls, ranking: Ranking, k: int) -> "Hits":
        return cls(ranking.top(k))
