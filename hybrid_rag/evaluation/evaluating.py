"""Runs pipelines on judged queries, and measures each."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from hybrid_rag.arguments import listed, whole_number
from hybrid_rag.errors import InputError, InputTypeError
from hybrid_rag.evaluation.judgments import Judgments, as_id
from hybrid_rag.evaluation.metrics import measure
from hybrid_rag.evaluation.preparation import prepare
from hybrid_rag.evaluation.report import Miss, Report, Result
from hybrid_rag.filters import FilterLike
from hybrid_rag.index import HybridIndex
from hybrid_rag.progress import in_batches

MAX_K = 10_000
CHUNKS_PER_SOURCE = 5  # by source, this many hits are read for each of the k places


def evaluate(
    pipelines: Any,
    judgments: Any,
    *,
    k: int = 10,
    rerank: Any = False,
    filter: FilterLike = None,
    by: str = "id",
    baseline: str | None = None,
) -> Report:
    """Top-1 accuracy, MRR, recall and nDCG of the best k hits, and latency.

    `pipelines` is an index, whose bm25, dense and hybrid modes are compared (and, given `rerank`,
    the last of them reranked); or, by name, anything whose `search(query, k)` gives hits or ids.
    `judgments` is a BEIR folder, a file, `Judgments`, or what `Judgments.of` takes.
    `by="source"` says that they name sources, each of which ranks as its best chunk.
    Differences are from `baseline`: by default an index's own search, or the first pipeline.
    """
    k = whole_number(k, "k", 1, MAX_K)
    named, usual = by_name(pipelines, rerank)
    if baseline is not None and baseline not in named:
        raise InputError(f"baseline must be one of {list(named)}, not {baseline!r}.")
    indexes = [each for each in (pipelines, *named.values()) if isinstance(each, HybridIndex)]
    judged, notes = prepare(judgments, indexes, by, filter)
    results = {name: _result(name, each, judged, k, by, filter) for name, each in named.items()}
    if not indexes and not any(result["recall"] for result in results.values()):
        notes.append(f"Nothing relevant was found. Do the judgments use the documents' {by}s?")
    return Report(results, judged, k, baseline or usual, notes)


def by_name(given: Any, rerank: Any) -> tuple[dict[str, Any], str]:
    """The pipelines, and the name of the one that the others are compared with."""
    if isinstance(given, HybridIndex):
        modes = ["bm25"] if given.dense.vectorizer is None else ["bm25", "dense", "hybrid"]
        named = {mode: given.pipeline(mode=mode) for mode in modes}
        if rerank not in (False, None):
            named[f"{modes[-1]}+rerank"] = given.pipeline(rerank=rerank)
        return named, modes[-1]
    if rerank not in (False, None):
        raise InputError("rerank= goes with an index; end a pipeline of your own in >> Rerank().")
    named = dict(given) if isinstance(given, Mapping) else {"pipeline": given}
    if not named or not all(
        name and isinstance(name, str) and callable(getattr(each, "search", None))
        for name, each in named.items()
    ):
        raise InputTypeError(
            "Expected an index, or {name: pipeline} where each has search(query, k)."
        )
    return named, next(iter(named))


def _result(
    name: str, pipeline: Any, judgments: Judgments, k: int, by: str, filter: FilterLike
) -> Result:
    options = {} if filter is None else {"filter": filter}
    queries, run, seconds = list(judgments.queries.items()), {}, {}
    pipeline.search(queries[0][1], hits_needed(k, by), **options)  # loads models, off the clock
    for batch in in_batches(queries, 8, f"Evaluating {name}"):
        for id, query in batch:
            started = time.perf_counter()
            hits = listed(pipeline.search(query, hits_needed(k, by), **options), f"{name}'s hits")
            seconds[id] = time.perf_counter() - started
            try:
                run[id] = ranked_ids(hits, by)[:k]
            except InputError as error:
                raise InputError(f"{name} must return hits or ids: {error}.") from None
    return Result(measure(judgments, run, k), run, seconds, _misses(judgments, run))


def hits_needed(k: int, by: str) -> int:
    return k if by == "id" else k * CHUNKS_PER_SOURCE


def ranked_ids(hits: Iterable[Any], by: str) -> list[str]:
    """What the judgments would call each hit, less repeats."""
    return list(dict.fromkeys(as_id(getattr(hit, by, None) or hit) for hit in hits))


def _misses(judgments: Judgments, run: Mapping[str, list[str]]) -> list[Miss]:
    misses = []
    for id, found in run.items():
        relevant = judgments.relevant(id)
        rank = next((rank for rank, each in enumerate(found, 1) if each in relevant), None)
        if rank != 1:
            misses.append(Miss(id, judgments.queries[id], rank, relevant, found))
    return sorted(misses, key=lambda miss: -(miss.rank or MAX_K + 1))
