"""Why a document did or did not come back."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hybrid_rag import filters
from hybrid_rag.analysis.schema import Mention
from hybrid_rag.arguments import strings
from hybrid_rag.display.hits import described, details, document_cell, stage_cell
from hybrid_rag.display.snippets import Highlighter
from hybrid_rag.display.tables import Cell, Table, Tabular, cell
from hybrid_rag.display.terminal import shortened
from hybrid_rag.documents import Document
from hybrid_rag.filters import And, Condition, Filter, FilterLike, Not
from hybrid_rag.rankings import Hit, Ranking, Request, Trace
from hybrid_rag.results import analyzer_of
from hybrid_rag.retrievers.bm25 import TermEvidence
from hybrid_rag.stages import Stage, as_ranking, requests_for
from hybrid_rag.stores.contract import Snapshot, Store

_SIGNS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<=", "$in": "in", "$isArray": "is a list"}


@dataclass(frozen=True, repr=False)
class Explanation(Tabular):
    """`reason` is "returned", "below_k", "dropped", "not_retrieved", "filtered" or "absent".

    `rank` is its place in the final ranking, `failed` are the conditions that it does not meet,
    and `trace` is as a hit's, with each stage's `note` on a document that it left out.
    """

    id: str
    reason: str
    summary: str
    rank: int | None
    failed: list[str]
    trace: Trace
    document: Document | None
    _shown: Cell

    @property
    def returned(self) -> bool:
        return self.reason == "returned"

    def to_dict(self) -> dict[str, Any]:
        """As JSON's types."""
        names = "id", "returned", "reason", "summary", "rank", "failed", "trace"
        return {name: getattr(self, name) for name in names}

    def table(self) -> Table:
        rows = [
            [cell(stage), stage_cell(step), [[(fact, "")] for fact in details(step)]]
            for stage, step in self.trace.items()
        ]
        above = [*cell(self.summary, "strong"), *self._shown]
        return Table(["stage", "rank", "notes"], rows, prose=[2], above=above)

    def __repr__(self) -> str:
        return f"Explanation({self.summary!r})"


def explain(
    store: Store,
    chain: Stage[Request, Ranking],
    query: str,
    id: str,
    k: int,
    *,
    filter: FilterLike = None,
    candidates: int | None = None,
    vector: Any = None,
) -> Explanation:
    """Runs the search, and follows one document through it."""
    [id] = strings([id], "id")
    vectors = None if vector is None else [vector]
    [request] = requests_for([query], k, filter=filter, candidates=candidates, vectors=vectors)
    snapshot = request.pin(store, store.snapshot)
    if (document := snapshot.documents([id]).get(id)) is None:
        return Explanation(id, "absent", _absent(snapshot, id), None, [], {}, None, ())
    ranking = as_ranking(chain.run([request])[0], "The chain")
    failed = list(_failures(ranking.request.filter, document, snapshot))
    trace: Trace = {}
    for each in ranking.lineage:
        name = each.name
        while name in trace:
            name += "'"
        trace[name] = _step(each, id, bool(failed))
    reason, summary = _verdict(ranking, id, k, failed)
    hit = Hit(document, ranking.scores.get(id, 0.0), trace)
    shown = document_cell(hit, Highlighter(hit, analyzer_of(ranking.lineage)))
    return Explanation(id, reason, summary, ranking.ranks.get(id), failed, trace, document, shown)


def _absent(snapshot: Snapshot, id: str) -> str:
    summary = f"Not returned: the index has no document with the id {id!r}."
    if part := next(snapshot.scan(filters.parse({"$source": id})), None):
        return f"{summary} That is the source of others, such as {part.id!r}."
    first = next(snapshot.scan(), None)
    return f"{summary} Its ids look like {first.id!r}." if first else f"{summary} It is empty."


def _verdict(ranking: Ranking, id: str, k: int, failed: list[str]) -> tuple[str, str]:
    if failed:
        return "filtered", f"Not returned: the filter needs {'; and '.join(failed)}."
    if rank := ranking.ranks.get(id):
        if rank <= k:
            return "returned", f"Returned at rank {rank}."
        return "below_k", f"Not returned: it ranks {rank}, and k is {k}."
    for each in ranking.lineage:
        if id not in each.scores and any(id in source.scores for source in each.sources):
            return "dropped", f"Not returned: it was found, and then {each.name} dropped it."
    legs = "; ".join(f"in {r.name}, {_missed(r, id)}" for r in ranking.lineage if not r.sources)
    return "not_retrieved", f"Not returned: {legs}."


def _step(ranking: Ranking, id: str, filtered: bool) -> dict[str, Any]:
    """A leg can score a document that it did not return; a later stage never saw it."""
    step: dict[str, Any] = {"rank": ranking.ranks.get(id), "score": ranking.scores.get(id)}
    if step["rank"] or not ranking.sources:
        step |= ranking.evidence.explain([id]).get(id, {})
    if isinstance(ranking.evidence, TermEvidence):
        step["missing"] = [str(t) for t in ranking.evidence.terms if t not in step["terms"]]
    if not step["rank"]:
        step["note"] = "the filter excludes it" if filtered else _missed(ranking, id)
    return step


def _missed(ranking: Ranking, id: str) -> str:
    if ranking.sources:
        given = any(id in source.scores for source in ranking.sources)
        return "dropped here" if given else "it did not get this far"
    score = ranking.evidence.score([id]).get(id)
    if isinstance(ranking.evidence, TermEvidence) and not score:
        return "it has none of the query's terms"
    if score is None or not ranking.scores:
        return "it has no score"
    cut = min(ranking.scores.values())
    return (
        f"it scores {described(score)}, and the last of the {len(ranking)} candidates "
        f"scores {described(cut)}"
    )


def _failures(filter: Filter | None, document: Document, snapshot: Snapshot) -> Iterator[str]:
    """Each condition that it does not meet, with the value that it has."""
    if isinstance(filter, And):
        for part in filter.parts:
            yield from _failures(part, document, snapshot)
    elif filter is not None and not filters.matches(filter, document, [snapshot]):
        values = {key: filters.values_of(document, key) for key in _keys(filter)}
        facts = [
            f"its {key} is {', '.join(map(_json, found))}" if found else f"it has no {key}"
            for key, found in values.items()
        ]
        yield _worded(filter) + (f" ({', '.join(facts)})" if facts else "")


def _keys(filter: Filter) -> list[str]:
    if isinstance(filter, Condition):
        return [] if isinstance(filter, Mention) else [filter.key]
    parts = [filter.part] if isinstance(filter, Not) else filter.parts
    return [key for part in parts for key in _keys(part)]


def _worded(filter: Filter) -> str:
    if isinstance(filter, Mention):
        return f"{_json(filter.text)} in {filter.key or 'the document'}"
    if isinstance(filter, Condition):
        sign, operand = _SIGNS.get(filter.operator, filter.operator[1:]), filter.operand
        if sign == "in" and len(operand) == 1:
            return f"{filter.key} = {_json(operand[0])}"
        return f"{filter.key} {sign}" + ("" if operand is None else f" {_json(operand)}")
    if isinstance(filter, Not):
        return f"not {_worded(filter.part)}"
    joiner = " and " if isinstance(filter, And) else " or "
    return f"({joiner.join(map(_worded, filter.parts)) or 'what nothing has'})"


def _json(value: Any) -> str:
    return shortened(json.dumps(value, ensure_ascii=False), 80)
