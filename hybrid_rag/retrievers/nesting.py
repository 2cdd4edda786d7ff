"""For stages that hold another search, and run it on a request of their own making."""

from collections.abc import Sequence
from typing import Any

from hybrid_rag.errors import InputTypeError
from hybrid_rag.rankings import Ranking, Request
from hybrid_rag.stages import Stage, as_ranking

Search = Stage[Request, Ranking]


def require_search(search: Any, owner: str) -> None:
    if not isinstance(search, Stage):
        raise InputTypeError(
            f"{owner} takes a leg or a chain, such as index.bm25 or index.pipeline(), "
            f"not a {type(search).__name__}."
        )


def require_requests(batch: Sequence[Any], owner: str) -> None:
    if not all(isinstance(each, Request) for each in batch):
        raise InputTypeError(f"{owner} starts a chain: pass it the legs as arguments.")


def searched(search: Search, requests: Sequence[Request], owner: str) -> list[Ranking]:
    return [as_ranking(output, owner) for output in search.run(requests)]


def following(earlier: Ranking, found: Ranking) -> Ranking:
    """`found`, with `earlier` at the head of its trace and answering `earlier`'s request.

    It keeps its evidence, so fusion treats it as the leg that it is.
    """
    found.request, found.sources = earlier.request, (earlier, *found.sources)
    return found
