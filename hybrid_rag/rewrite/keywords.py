"""Makes the order of keywords irrelevant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hybrid_rag.analysis.citations import citations
from hybrid_rag.analysis.folding import fold
from hybrid_rag.analysis.query import Query
from hybrid_rag.analysis.scripts import RUN
from hybrid_rag.rankings import Notes, Ranking, Request
from hybrid_rag.retrievers.nesting import (
    Search,
    following,
    require_requests,
    require_search,
    searched,
)
from hybrid_rag.stages import Stage


@dataclass(frozen=True)
class SortKeywords(Stage[Request, Ranking]):
    """Runs `then` on the query's distinct words in a fixed order, so any order ranks alike.

    For boxes that people type keywords into. A sentence loses what its order meant, and a
    parsed `Query` is left as it is.
    """

    then: Search

    def __post_init__(self) -> None:
        require_search(self.then, "SortKeywords")

    def run(self, batch: Sequence[Request]) -> list[Ranking]:
        require_requests(batch, "SortKeywords")
        requests = [replace(r, query=_sorted(r.query), vectors={}) for r in batch]
        shown = map(_shown, batch, (request.query for request in requests))
        return list(map(following, shown, searched(self.then, requests, "SortKeywords")))


def _sorted(query: str) -> str:
    import rjieba

    if isinstance(query, Query):
        return query
    text = fold(query)
    words: set[str] = set()
    for chinese, *others in RUN.findall(text):
        words.update(rjieba.cut(chinese) if chinese else filter(None, others))
    cited = citations(text)  # each is one word, since sorting would part 第 from its number
    words = {word for word in words if not any(word in each for each in cited)}.union(cited)
    return " ".join(sorted(words, key=lambda word: (word.casefold(), word)))


def _shown(request: Request, query: str) -> Ranking:
    return Ranking(
        request, {}, name="sort_keywords", evidence=Notes(lambda id: {"query": str(query)})
    )
