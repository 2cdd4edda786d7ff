"""Queries, and the documents that are relevant to each."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Real
from typing import Any

from hybrid_rag.errors import InputError, InputTypeError

MAX_GRADE = 1000  # trec_eval makes a table with a row for each grade

# What people call each field, without case, punctuation or a number. Of several, the first wins.
ONE_ID = ("relevantid", "docid", "documentid", "corpusid", "文档id")
NAMES = {
    "query": ("query", "question", "querytext", "queries", "questions", "查询", "问题", "text"),
    "relevant": (
        *("relevant", "relevantids", "relevantdocs", "relevantdocids", "relevantdocuments"),
        *("expectedids", "docids", "documentids", "相关文档", *ONE_ID),
    ),
    "id": ("queryid", "qid", "id"),
    "grade": ("grade", "relevance", "score", "label", "相关度"),
}


@dataclass(frozen=True, repr=False)
class Judgments:
    """By query id: its text, and its documents' grades. A grade of 1 or more is relevant."""

    queries: dict[str, str] = field(default_factory=dict)
    qrels: dict[str, dict[str, int]] = field(default_factory=dict)

    @classmethod
    def of(cls, values: Any) -> "Judgments":
        """From `{query: relevant}`, or a list of `(query, relevant)` pairs or of dicts.

        `relevant` is an id, a list of ids, or grades by id.
        """
        if isinstance(values, str | bytes) or not isinstance(values, Iterable):
            raise InputTypeError(
                "Judgments are a file, a BEIR folder, or {query: [relevant ids]}; "
                f"not a {type(values).__name__}."
            )
        items = values.items() if isinstance(values, Mapping) else values
        return collect((f"Judgment {place}", item) for place, item in enumerate(items, start=1))

    def relevant(self, query_id: str) -> list[str]:
        return [id for id, grade in self.qrels.get(query_id, {}).items() if grade > 0]

    def __len__(self) -> int:
        return len(self.queries)

    def __repr__(self) -> str:
        return f"<Judgments of {len(self):,} queries>"


@lru_cache(maxsize=4096, typed=True)  # every record of a file has the same names
def simplified(name: Hashable) -> str:
    return re.sub(r"[\W_]", "", str(name)).casefold().rstrip("0123456789")


def field_names(names: Iterable[Any]) -> dict[str, Any]:
    """For each field in `NAMES`, which of these names stands for it."""
    given = {simplified(name): name for name in names}
    return {role: given[n] for role, known in NAMES.items() for n in known[::-1] if n in given}


def collect(records: Iterable[tuple[str, Any]]) -> Judgments:
    """Merges the records of each query. Each comes with its place, for error messages."""
    judgments = Judgments()
    numbers: dict[str, str] = {}
    for where, record in records:
        try:
            fields = _fields(record)
            query = fields["query"]
            if not isinstance(query, str) or not query.strip():
                raise InputError(f"the query must be some text, not {query!r}")
            if fields.get("id") in (None, ""):
                id = numbers.setdefault(query, f"q{len(numbers) + 1}")
            else:
                id = as_id(fields["id"])
            if judgments.queries.setdefault(id, query) != query:
                raise InputError(f"the query id {id!r} already stands for another query")
            grades = judgments.qrels.setdefault(id, {})
            for document, grade in _graded(fields["relevant"], fields.get("grade", 1)):
                if grades.setdefault(document, grade) != grade:
                    raise InputError(f"{document!r} already has another grade for this query")
        except InputError as error:
            raise InputError(f"{where}: {error}.") from None
    return judgments


def _fields(record: Any) -> dict[str, Any]:
    if isinstance(record, Mapping):
        names = field_names(record)
        if len(found := [name for name in record if simplified(name) in NAMES["relevant"]]) > 1:
            raise InputError(f"both {found[0]!r} and {found[1]!r} could hold the relevant ids")
        if {"query", "relevant"} <= names.keys():
            return {role: record[name] for role, name in names.items()}
        raise InputError(f'expected the keys "query" and "relevant", but found {list(record)}')
    if isinstance(record, Sequence) and not isinstance(record, str) and len(record) == 2:
        return {"query": record[0], "relevant": record[1]}
    raise InputError(f"expected a query with its relevant ids, not {record!r:.80}")


def _graded(relevant: Any, grade: Any) -> list[tuple[str, int]]:
    if isinstance(relevant, Mapping):
        return [(as_id(id), _as_grade(each)) for id, each in relevant.items()]
    if isinstance(relevant, str | bytes) or not isinstance(relevant, Iterable):
        relevant = [] if relevant is None else [relevant]
    return [(as_id(id), _as_grade(grade)) for id in relevant]


def as_id(value: Any) -> str:
    """A string, a whole number, or anything with such an `id`, like a hit or a document."""
    id = getattr(value, "id", value)
    if isinstance(id, Real) and not isinstance(id, bool) and id % 1 == 0:
        return str(int(id))  # type: ignore[call-overload]
    if isinstance(id, str) and id:
        return str(id)
    raise InputError(f"an id must be a string or a whole number, not {id!r:.80}")


def _as_grade(value: Any) -> int:
    try:
        if (grade := float(value)).is_integer() and abs(grade) <= MAX_GRADE:
            return int(grade)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"a grade must be a whole number up to {MAX_GRADE}, not {value!r:.80}")
