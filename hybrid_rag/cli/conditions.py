"""`--filter`: the filter language as JSON, or one short condition."""

import json
import re
from collections.abc import Iterable
from typing import Any

from hybrid_rag import filters
from hybrid_rag.errors import FilterError

_OPERATORS = {">=": "$gte", "<=": "$lte", "!=": "$nin", "==": "$in", "=": "$in"}
_OPERATORS |= {">": "$gt", "<": "$lt", "~": "$icontains"}
_CONDITION = re.compile(rf"([^=<>!~]+)({'|'.join(_OPERATORS)})(.+)", re.DOTALL)
_LITERAL = re.compile(r"true|false|null|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?")


def parse(texts: Iterable[str]) -> filters.Filter | None:
    """The filter that all of these make together."""
    return filters.parse(*(_one(text.strip()) for text in texts))


def _one(text: str) -> Any:
    if text.startswith(("{", "[")):
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise FilterError(f"--filter {text[:80]} is not JSON: {error}.") from None
    if not (condition := _CONDITION.fullmatch(text)):
        raise FilterError(
            f"--filter takes JSON or a condition such as 'year>=2020', not {text[:80]!r}. "
            "Quote it, so that the shell leaves > and < alone."
        )
    key, sign, word = map(str.strip, condition.groups())
    operator = _OPERATORS[sign]
    value = json.loads(word) if _LITERAL.fullmatch(word) and sign != "~" else word
    # A shell cannot tell 2020 from "2020", so equality takes either.
    return {key: {operator: [value, word] if operator in ("$in", "$nin") else value}}
