"""Stages, and the two ways to combine them: one after another, and side by side."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from hybrid_rag import filters
from hybrid_rag.arguments import strings, whole_number
from hybrid_rag.errors import InputError, InputTypeError, SnapshotExpiredError
from hybrid_rag.filters import Filter, FilterLike
from hybrid_rag.progress import in_batches
from hybrid_rag.rankings import DEFAULT_DEPTH, Ranking, Request
from hybrid_rag.results import Hits
from hybrid_rag.vectors import unit_rows

In = TypeVar("In")
Out = TypeVar("Out")
Next = TypeVar("Next")

MAX_QUERY_CHARACTERS = 100_000
MAX_HITS = 1_000_000_000


class Searchable(ABC):
    """Gives `search` and the async forms to whatever has `search_batch`."""

    @abstractmethod
    def search_batch(self, queries: Iterable[str], k: int = 10) -> list[Hits]: ...

    def search(self, query: str, k: int = 10, *, vector: Any = None, **options: Any) -> Hits:
        """The best k hits. `vector` is a ready query vector; see `search_batch` for the rest."""
        if not isinstance(query, str):
            kind = type(query).__name__
            raise InputTypeError(
                f"The query must be a string, not a {kind}; search_batch takes a list."
            )
        if vector is not None:
            options["vectors"] = [vector]
        return self.search_batch([query], k, **options)[0]

    async def asearch(self, query: str, k: int = 10, **options: Any) -> Hits:
        """`search`, in a thread, so that the event loop keeps running."""
        import asyncio

        return await asyncio.to_thread(self.search, query, k, **options)

    async def asearch_batch(
        self, queries: Iterable[str], k: int = 10, **options: Any
    ) -> list[Hits]:
        import asyncio

        return await asyncio.to_thread(self.search_batch, queries, k, **options)


class Stage(Searchable, Generic[In, Out]):
    """One step of a search. A chain that takes requests and ends in a ranking can be searched."""

    @abstractmethod
    def run(self, batch: Sequence[In]) -> list[Out]:
        """Return one output per input, in input order."""

    def __rshift__(self, then: "Stage[Out, Next]") -> "Stage[In, Next]":
        return Chain(self, _as_stage(then))

    def __rrshift__(self, first: "Stage[Next, In]") -> "Stage[Next, Out]":
        return Chain(_as_stage(first), self)

    def search_batch(
        self,
        queries: Iterable[str],
        k: int = 10,
        *,
        filter: FilterLike = None,
        candidates: int | None = None,
        vectors: Any = None,
    ) -> list[Hits]:
        """The best k hits for each query. Each leg returns `candidates` documents, or k if more."""
        requests = requests_for(queries, k, filter=filter, candidates=candidates, vectors=vectors)
        return [
            hits
            for batch in in_batches(requests, 64, "Searching")
            for hits in self._answer(batch, int(k))
        ]

    def _answer(self, requests: Sequence[Any], k: int, retries: int = 3) -> list[Hits]:
        snapshots: dict[object, Any] = {}
        for request in requests:
            request.snapshots = snapshots
        try:
            return [Hits.of(as_ranking(output, "The chain"), k) for output in self.run(requests)]
        except SnapshotExpiredError:
            if not retries:
                raise
            return self._answer(requests, k, retries - 1)


def requests_for(
    queries: Iterable[str],
    k: int,
    *,
    filter: FilterLike = None,
    candidates: int | None = None,
    vectors: Any = None,
) -> list[Request]:
    """A search's arguments, checked."""
    texts, k = strings(queries, "queries"), whole_number(k, "k", 0, MAX_HITS)
    if max(map(len, texts), default=0) > MAX_QUERY_CHARACTERS:
        raise InputError(f"A query is over {MAX_QUERY_CHARACTERS:,} characters.")
    depth = DEFAULT_DEPTH
    if candidates is not None:
        depth = whole_number(candidates, "candidates", 1, MAX_HITS)
    ready: Any = [None] * len(texts)
    if vectors is not None and texts:
        ready = unit_rows(vectors, len(texts), "The query")
    parsed = filters.parse(filter)
    return [
        Request(text, _constrained(parsed, text), max(depth, k), vector)
        for text, vector in zip(texts, ready, strict=True)
    ]


def _constrained(filter: Filter | None, query: str) -> Filter | None:
    """A parsed `Query` brings conditions of its own, and a plain string none."""
    constraint = getattr(query, "constraint", None)
    return filter if constraint is None else filters.parse(filter, constraint)


def _as_stage(value: Any) -> Any:
    if isinstance(value, Stage):
        return value
    if isinstance(value, type):
        raise InputTypeError(f">> joins stages, not their classes: write {value.__name__}().")
    advice = "use index.pipeline()" if isinstance(value, Searchable) else "subclass Stage"
    raise InputTypeError(f">> joins stages, and a {type(value).__name__} is none: {advice}.")


def as_ranking(value: object, consumer: str) -> Ranking:
    if isinstance(value, Ranking):
        return value
    advice = (
        "fuse Gather's legs, as in >> RRF()" if isinstance(value, Mapping) else "start with a leg"
    )
    raise InputTypeError(
        f"{consumer} needs one ranking here, not a {type(value).__name__}: {advice}."
    )


@dataclass(frozen=True)
class Chain(Stage[In, Next], Generic[In, Out, Next]):
    first: Stage[In, Out]
    then: Stage[Out, Next]

    def run(self, batch: Sequence[In]) -> list[Next]:
        return self.then.run(self.first.run(batch))

    def __repr__(self) -> str:
        return f"{self.first!r} >> {self.then!r}"


class Gather(Stage[Request, Mapping[str, Ranking]]):
    """Runs several legs on each request, and gives their rankings by name.

    The legs run in threads once two of them have proved slow enough to repay the hand-over.
    """

    WORTH_A_THREAD = 0.005  # seconds: as long as a thread may have to wait for the GIL

    def __init__(self, **legs: Stage[Request, Ranking]) -> None:
        if not legs or not all(isinstance(leg, Stage) for leg in legs.values()):
            raise InputTypeError("Gather takes stages by name: Gather(bm25=index.bm25, ...).")
        self.legs = legs
        # Per request, the last few times: on busy cores any leg is slow now and then.
        self._seconds: dict[str, tuple[float, ...]] = dict.fromkeys(legs, ())

    def run(self, batch: Sequence[Request]) -> list[Mapping[str, Ranking]]:
        for request in batch:
            if request.filter is not None and hasattr(request.query, "constraint"):
                self._pin(request)
        slow = [
            name
            for name, took in self._seconds.items()
            if min(took, default=0) * len(batch) > self.WORTH_A_THREAD
        ]
        if len(slow) < 2:
            found = {name: self._run_leg(name, batch) for name in self.legs}
        else:
            with ThreadPoolExecutor(len(slow) - 1) as pool:
                away = {
                    n: pool.submit(copy_context().run, self._run_leg, n, batch) for n in slow[:-1]
                }
                found = {name: self._run_leg(name, batch) for name in self.legs if name not in away}
                found |= {name: future.result() for name, future in away.items()}
        return [{name: found[name][i] for name in self.legs} for i in range(len(batch))]

    def _pin(self, request: Request) -> None:
        """So that a user's own leg reads a query's words as the index beside it does."""
        for leg in self.legs.values():
            if hasattr(store := getattr(leg, "store", None), "schema"):
                request.pin(store, store.snapshot)  # type: ignore[union-attr]

    def _run_leg(self, name: str, batch: Sequence[Request]) -> list[Ranking]:
        started = time.perf_counter()
        rankings = [as_ranking(output, f"The leg {name}") for output in self.legs[name].run(batch)]
        took = (time.perf_counter() - started) / max(len(batch), 1)
        self._seconds[name] = (*self._seconds[name][-3:], took)
        for ranking in rankings:
            ranking.name = name
        return rankings

    def __repr__(self) -> str:
        return f"Gather({', '.join(f'{name}={leg!r}' for name, leg in self.legs.items())})"
