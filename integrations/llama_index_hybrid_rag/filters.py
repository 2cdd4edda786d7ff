"""`MetadataFilters` in our filter language.

Each operator selects what LlamaIndex's `build_metadata_filter_fn` selects, except that equality
also matches an element of a list. Where that function raises on a type, nothing matches.
"""

import operator
from collections.abc import Mapping
from typing import Any

from llama_index.core.vector_stores.types import (
    FilterCondition,
    FilterOperator,
    MetadataFilter,
    MetadataFilters,
)

from hybrid_rag.errors import FilterError
from hybrid_rag.filters import And, Filter, Not, Or, parse

Filters = MetadataFilters | Mapping[str, Any] | None

SOURCE_KEYS = ("ref_doc_id", "doc_id", "document_id")  # LlamaIndex's stores add these to metadata
EVERYTHING, NOTHING = And(()), Or(())


def to_filter(filters: Filters) -> Filter | None:
    """A dict is taken to be in our own language already."""
    return parse(_translate(filters) if isinstance(filters, MetadataFilters) else filters)


def _translate(filters: MetadataFilters | MetadataFilter) -> Filter:
    if isinstance(filters, MetadataFilter):
        return _leaf(filters.key, filters.operator, filters.value)
    parts = tuple(map(_translate, filters.filters))
    if not parts or filters.condition in (FilterCondition.AND, None):
        return And(parts)
    return Or(parts) if filters.condition == FilterCondition.OR else Not(Or(parts))


def _leaf(key: str, name: FilterOperator, value: Any) -> Filter:
    if key.startswith("$"):
        raise FilterError(f"A metadata key that starts with $ cannot be filtered on: {key!r}.")
    own = _test(key, name, value)
    if key not in SOURCE_KEYS:
        return own
    return _either(_is(key, "$exists", True), own, _test("$source", name, value))


def _test(key: str, name: FilterOperator, value: Any) -> Filter:
    values = value if isinstance(value, list) else [value]
    match name:
        case FilterOperator.EQ:
            return _among(key, [value])
        case FilterOperator.NE:
            return Not(_among(key, [value]))
        case FilterOperator.IN:
            return _among(key, values)
        case FilterOperator.NIN:
            return Not(_among(key, values))
        case FilterOperator.GT | FilterOperator.GTE | FilterOperator.LT | FilterOperator.LTE:
            return _ordered(key, name.name.lower(), value)
        case FilterOperator.CONTAINS:
            return NOTHING if isinstance(value, list) else _holds(key, [value])
        case FilterOperator.ANY:
            return _holds(key, values)
        case FilterOperator.ALL:
            present = _either(_is(key, "$isArray", True), EVERYTHING, _is(key, "$ne", None))
            return And(tuple(_holds(key, [item]) for item in values) or (present,))
        case FilterOperator.TEXT_MATCH:
            return _is(key, "$contains", value)
        case FilterOperator.TEXT_MATCH_INSENSITIVE:
            return _is(key, "$icontains", value)
        case FilterOperator.IS_EMPTY:
            blank = _is(key, "$in", [None, ""])
            return _either(_is(key, "$isArray", True), _is(key, "$eq", []), blank)
    raise FilterError(f"Unknown operator {name!r} on {key!r}.")


def _is(key: str, name: str, operand: Any) -> Filter:
    return parse({key: {name: operand}}) or EVERYTHING


def _either(condition: Filter, then: Filter, otherwise: Filter) -> Filter:
    return Or((And((condition, then)), And((Not(condition), otherwise))))


def _with_booleans(values: list[Any]) -> list[Any]:
    """A `MetadataFilter` refuses booleans, so people write 1 and 0, which Python finds equal."""
    return [*values, *(flag for flag in (False, True) if flag in values)]


def _among(key: str, values: list[Any]) -> Filter:
    return _is(key, "$in", _with_booleans([value for value in values if value is not None]))


def _ordered(key: str, name: str, bound: Any) -> Filter:
    test = _is(key, f"${name}", bound)
    compare = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}[name]
    flags = [] if isinstance(bound, str) else [f for f in (False, True) if compare(f, bound)]
    return Or((test, _is(key, "$in", flags))) if flags else test


def _holds(key: str, values: list[Any]) -> Filter:
    """Python's `in`, for any of the values: an element of a list, or a part of a string."""
    parts = Or(tuple(_is(key, "$contains", value) for value in values if isinstance(value, str)))
    return _either(_is(key, "$isArray", True), _is(key, "$in", _with_booleans(values)), parts)
