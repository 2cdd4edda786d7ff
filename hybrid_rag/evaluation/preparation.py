"""Checks judgments against what is searched, before any time is spent on them."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

from hybrid_rag.errors import InputError
from hybrid_rag.evaluation.judgments import Judgments
from hybrid_rag.evaluation.query_files import read_judgments
from hybrid_rag.filters import FilterLike, parse
from hybrid_rag.index import HybridIndex


def prepare(
    given: Any, indexes: Iterable[HybridIndex], by: str, filter: FilterLike
) -> tuple[Judgments, list[str]]:
    """The queries that have a relevant document, and notes on what a reader should know."""
    if by not in ("id", "source"):
        raise InputError(f"by must be 'id' or 'source', not {by!r}.")
    if isinstance(given, str | PathLike):
        given = read_judgments(given)
    elif not isinstance(given, Judgments):
        given = Judgments.of(given)
    kept = [query for query in given.queries if given.relevant(query)]
    if not kept:
        raise InputError("The judgments have no query with a relevant document.")
    judgments = Judgments({q: given.queries[q] for q in kept}, {q: given.qrels[q] for q in kept})
    notes = [note for index in indexes for note in _absent(judgments, index, by, filter)]
    if unjudged := len(given) - len(kept):
        notes.append(f"Queries left out for having no relevant document: {unjudged:,}.")
    return judgments, list(dict.fromkeys(notes))


def _absent(judgments: Judgments, index: HybridIndex, by: str, filter: FilterLike) -> list[str]:
    wanted = sorted({id for query in judgments.queries for id in judgments.relevant(query)})
    held = {getattr(d, by) for d in index.documents(parse({f"${by}": {"$in": wanted}}, filter))}
    absent = [id for id in wanted if id not in held]
    place = "the index" if parse(filter) is None else "the filtered index"
    examples = ", ".join(f"{id!r:.80}" for id in absent[:3])
    if held:
        count = f"{len(absent):,} of {len(wanted):,} relevant {by}s"
        return [f"Not in {place}, so never found: {count}, such as {examples}."] if absent else []
    if (first := next(index.documents(filter), None)) is None:
        advice = "It is empty."
    elif by == "id" and index.count({"$source": {"$in": wanted}}):
        advice = "They name sources: evaluate by source (by='source')."
    else:
        advice = f"Its {by}s look like {getattr(first, by)!r:.80}."
    raise InputError(f"None of the relevant {by}s, such as {examples}, is in {place}. {advice}")
