"""A cheap search chooses the candidates, and a dearer one orders them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from hybrid_rag import filters
from hybrid_rag.arguments import whole_number
from hybrid_rag.rankings import Ranking, Request
from hybrid_rag.retrievers.nesting import (
    Search,
    following,
    require_requests,
    require_search,
    searched,
)
from hybrid_rag.stages import MAX_HITS, Stage


@dataclass(frozen=True)
class Cascade(Stage[Request, Ranking]):
    """Runs `then` on only the best `depth` documents of `first`.

    A document that `first` misses is never returned: after BM25, one that shares no term.
    """

    first: Search
    then: Search
    depth: int = 1000

    def __post_init__(self) -> None:
        require_search(self.first, "Cascade")
        require_search(self.then, "Cascade")
        whole_number(self.depth, "depth", 1, MAX_HITS)

    def run(self, batch: Sequence[Request]) -> list[Ranking]:
        require_requests(batch, "Cascade")
        deep = [replace(request, depth=self.depth) for request in batch]
        kept = [
            Ranking(request, _best(found, self.depth), name="cascade", sources=[found])
            for request, found in zip(batch, searched(self.first, deep, "Cascade"), strict=True)
        ]
        narrow = [_within(ranking) for ranking in kept]
        return list(map(following, kept, searched(self.then, narrow, "Cascade")))


def _best(ranking: Ranking, count: int) -> dict[str, float]:
    return dict(islice(ranking.scores.items(), count))


def _within(ranking: Ranking) -> Request:
    among = filters.Condition("$id", "$in", list(ranking.scores))
    return replace(ranking.request, filter=filters.parse(ranking.request.filter, among))
