"""Fuses and reranks a framework's own results, whichever retrievers found them."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import pairwise
from math import fsum
from typing import Any, Generic, NamedTuple, TypeVar

from hybrid_rag.documents import Document
from hybrid_rag.errors import InputError
from hybrid_rag.postprocessors.rerank import DEFAULT_BLEND, Rerank
from hybrid_rag.rankings import Ranking, Request, Trace

Item = TypeVar("Item")


class Result(NamedTuple, Generic[Item]):
    """`item` is the framework's document or node."""

    item: Item
    score: float | None
    trace: Trace


def placed(item: Item, source: str, rank: int, score: float | None = None) -> Result[Item]:
    """A result of which only its place in a list is known."""
    return Result(item, score, {source: {"rank": rank, "score": score}})


def ranks(trace: Trace) -> dict[str, int]:
    """A result's place, from 1, in each source that found it."""
    fused = [step["shares"] for step in trace.values() if "shares" in step]
    sources = fused[-1] if fused else list(trace)[:1]
    return {name: rank for name in sources if (rank := trace[name]["rank"])}


def reciprocal_ranks(
    results: Iterable[Result[Item]],
    identity: Callable[[Item], Hashable],
    k: float,
    weights: Mapping[str, float],
) -> list[Result[Item]]:
    """RRF over the ranks that results carry. Ties go by arrival, as the frameworks have it."""
    merged: dict[Hashable, tuple[Item, Trace, dict[str, float]]] = {}
    for item, _, own in results:
        _, trace, shares = merged.setdefault(identity(item), (item, {}, {}))
        trace.update({name: step for name, step in own.items() if name not in shares})
        for source, rank in ranks(own).items():
            name = source
            while name in shares:  # two retrievers may each have a "bm25"
                name += "'"
            trace[name], shares[name] = own[source], weights.get(source, 1) / (k + rank)
    best = sorted(merged.values(), key=lambda entry: -fsum(entry[2].values()))
    fused = []
    for rank, (item, trace, shares) in enumerate(best, 1):
        score = fsum(shares.values())
        trace.pop("rrf", None)  # an earlier fusion's: this one goes last
        trace["rrf"] = {"rank": rank, "score": score, "shares": shares}
        fused.append(Result(item, score, trace))
    return fused


def require_sources(weights: Mapping[str, float], results: Sequence[Result[Any]]) -> None:
    """One source may have found nothing, but weights that all miss are a mistake."""
    known = {name for result in results for name in result.trace}
    if results and weights and known.isdisjoint(weights):
        raise InputError(f"weights name {sorted(weights)}; the sources are {sorted(known)}.")


def blend_for(model: Any, blend: float | None) -> float:
    """A model that was chosen gives its own order, as in the classes that adapters replace."""
    if blend is not None:
        return blend
    return DEFAULT_BLEND if model is None else 1


def reranked(
    query: str,
    results: Sequence[Result[Item]],
    text_of: Callable[[Item], str],
    model: Any,
    **options: Any,
) -> list[Result[Item]]:
    """All the results through `Rerank(model, **options)`. Ties keep their order."""
    scores: list[Any] = [result.score for result in results]
    if None in scores or any(earlier < later for earlier, later in pairwise(scores)):
        scores = list(range(len(results), 0, -1))  # not one scale, so only the order counts
    documents = [Document(text_of(each.item), id=f"{i:09}") for i, each in enumerate(results)]
    given = Ranking.of(Request(query), zip(documents, scores, strict=True))
    [ranking] = Rerank(model, depth=max(len(results), 1), **options).run([given])
    return [
        Result(was.item, hit.score, {**was.trace, "rerank": hit.trace["rerank"]})
        for hit in ranking
        for was in [results[int(hit.id)]]
    ]
