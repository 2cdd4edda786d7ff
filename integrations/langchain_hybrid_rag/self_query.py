"""The translator for `SelfQueryRetriever`."""

from collections.abc import Mapping
from typing import Any

from langchain_core.structured_query import (
    Comparator,
    Comparison,
    Operation,
    Operator,
    StructuredQuery,
    Visitor,
)

from hybrid_rag.errors import FilterError


class HybridTranslator(Visitor):
    """Gives an LLM's filter as `and_filter`, so that it cannot replace the app's own `filter`.

    `contain` matches an element of a list or a part of a string. `like` does so in any case of
    letters, for each piece of its pattern between `%` signs.
    """

    allowed_comparators = tuple(Comparator)
    allowed_operators = tuple(Operator)

    def visit_operation(self, operation: Operation) -> dict[str, Any]:
        parts = [argument.accept(self) for argument in operation.arguments]
        if operation.operator == Operator.NOT:
            return {"$not": {"$or": parts}}
        return {f"${operation.operator.value}": parts}

    def visit_comparison(self, comparison: Comparison) -> dict[str, Any]:
        key, comparator, value = comparison.attribute, comparison.comparator, comparison.value
        if key.startswith("$"):
            raise FilterError(f"A metadata key that starts with $ cannot be filtered on: {key!r}.")
        value = _plain(value)
        if comparator == Comparator.LIKE:
            return {"$and": [{key: {"$icontains": piece}} for piece in str(value).split("%")]}
        if comparator == Comparator.CONTAIN:
            test = "$contains" if isinstance(value, str) else "$all"
        else:
            test = f"${comparator.value}"
        if test in ("$in", "$nin", "$all") and not isinstance(value, list):
            value = [value]
        return {key: {test: value}}

    def visit_structured_query(
        self, structured_query: StructuredQuery
    ) -> tuple[str, dict[str, Any]]:
        filter = structured_query.filter
        return structured_query.query, {} if filter is None else {"and_filter": filter.accept(self)}


def _plain(value: Any) -> Any:
    """The parser gives a date as {"date": "2024-05-01", "type": "date"}."""
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Mapping) and value.get("type") in ("date", "datetime"):
        return value[value["type"]]
    return value
