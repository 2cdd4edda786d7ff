"""The filter language, and the one definition of what a filter means.

A filter parses into a tree. Its leaves are `Condition`s, each a test of the values that a
document has at one key. Stores may run those tests any way they like, but never redefine them.
A parsed query adds one more kind of leaf, `analysis.schema.Mention`, which tests words.
"""

import json
import operator
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from hybrid_rag.documents import Document, plain
from hybrid_rag.errors import FilterError, InputError

MAX_DEPTH = 32
MAX_CONDITIONS = 10_000
FIELDS = {"$id": "id", "$source": "source"}  # keys that name a field of the document itself

_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_NEGATIONS = {"$ne": "$eq", "$nin": "$in"}
_TEXT_TESTS = ("$contains", "$icontains")
_FLAGS = ("$exists", "$isArray")
_OPERATORS = ("$eq", "$in", "$all", *_FLAGS, *_NEGATIONS, *_ORDERS, *_TEXT_TESTS, "$not")
_MISSPELT = {name[1:] for name in _OPERATORS} | {"=", "==", "!=", "<", "<=", ">", ">="}


def values_of(document: Document, key: str) -> list[Any]:
    if key not in FIELDS:
        return _values_at(document.metadata, key)
    value = getattr(document, FIELDS[key])
    return [] if value is None else [value]


def _values_at(metadata: Any, key: str) -> list[Any]:
    """What a key reaches: itself if it is there, dots and all, or else a nested path."""
    if isinstance(metadata, list):
        return [value for item in metadata for value in _values_at(item, key)]
    if not isinstance(metadata, dict):
        return []
    if key in metadata:
        return [metadata[key]]
    head, dot, rest = key.partition(".")
    return _values_at(metadata[head], rest) if dot and head in metadata else []


def identity(value: Any) -> Any:
    """A hashable form, equal where JSON values are: 1 is 1.0, and neither is True."""
    if isinstance(value, bool):
        return ("bool", value)
    if isinstance(value, list):
        return ("list", *map(identity, value))
    if isinstance(value, dict):
        return frozenset((key, identity(item)) for key, item in value.items())
    return value


def _with_elements(values: list[Any]) -> list[Any]:
    """What a condition is tried on: each value, and each element of one that is a list."""
    return [*values, *(item for value in values if isinstance(value, list) for item in value)]


def equals(values: list[Any]) -> set[Any]:
    """The identities of the operands that these values equal. A missing key equals None."""
    return set(map(identity, _with_elements(values) or [None]))


@dataclass(frozen=True)
class Condition:
    key: str
    operator: str  # $in, $exists, $isArray, an order, $contains or $icontains; the rest use these
    operand: Any = field(default=None, compare=False)
    _text: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_text", json.dumps(self.operand))

    @cached_property
    def wanted(self) -> frozenset[Any]:
        """For `$in`: the identities that satisfy it."""
        return frozenset(map(identity, self.operand))

    def passes(self, document: Document, stores: Iterable[Any] = ()) -> bool:
        """`stores` are those that are being searched: a test of words reads as they do."""
        return self.holds(values_of(document, self.key))

    def holds(self, values: list[Any]) -> bool:
        if self.operator == "$exists":
            return bool(values)
        if self.operator == "$isArray":
            return any(isinstance(value, list) for value in values)
        if self.operator == "$in":
            return not self.wanted.isdisjoint(equals(values))
        return any(map(self._test, _with_elements(values)))

    def _test(self, value: Any) -> bool:
        if isinstance(self.operand, str) != isinstance(value, str):
            return False
        if self.operator == "$contains":
            return self.operand in value
        if self.operator == "$icontains":
            return self.operand.lower() in value.lower()
        return type(value) in (str, int, float) and _ORDERS[self.operator](value, self.operand)


@dataclass(frozen=True)
class And:
    parts: tuple["Filter", ...]


@dataclass(frozen=True)
class Or:
    parts: tuple["Filter", ...]


@dataclass(frozen=True)
class Not:
    part: "Filter"


Filter = Condition | And | Or | Not
FilterLike = Mapping[str, Any] | Filter | None


def evaluate(filter: Filter, test: Callable[[Condition], Any], true: Any = True) -> Any:
    """Combine the conditions' results: booleans, or masks when `true` is an all-true mask."""
    if isinstance(filter, Condition):
        return test(filter)
    if isinstance(filter, Not):
        return true ^ evaluate(filter.part, test, true)
    result, combine = (
        (true, operator.and_) if isinstance(filter, And) else (true ^ true, operator.or_)
    )
    for part in filter.parts:
        result = combine(result, evaluate(part, test, true))
    return result


def matches(filter: Filter | None, document: Document, stores: Collection[Any] = ()) -> bool:
    return filter is None or bool(evaluate(filter, lambda leaf: leaf.passes(document, stores)))


def parse(*filters: FilterLike) -> Filter | None:
    """The filter that all of these make together; None if none of them says anything."""
    parsed = (
        f if isinstance(f, Filter) else _Parser().clauses(f, 0) for f in filters if f is not None
    )
    parts = tuple(part for part in parsed if part != And(()))
    return _all(parts) if parts else None


def _all(parts: tuple[Filter, ...]) -> Filter:
    return parts[0] if len(parts) == 1 else And(parts)


class _Parser:
    def __init__(self) -> None:
        self._size = 0

    def _enter(self, depth: int) -> None:
        self._size += 1
        if depth > MAX_DEPTH:
            raise FilterError(f"The filter is nested more than {MAX_DEPTH} deep.")
        if self._size > MAX_CONDITIONS:
            raise FilterError(f"The filter has over {MAX_CONDITIONS:,} parts; use $in for a list.")

    def clauses(self, spec: Any, depth: int) -> Filter:
        self._enter(depth)
        if not isinstance(spec, Mapping):
            raise FilterError(
                f"A filter is a dict such as {{'year': 2024}}, not a {type(spec).__name__}."
            )
        if depth and not spec:
            raise FilterError("The filter has an empty part, which would match everything.")
        return _all(tuple(self._clause(key, value, depth + 1) for key, value in spec.items()))

    def _clause(self, key: Any, value: Any, depth: int) -> Filter:
        if not isinstance(key, str):
            raise FilterError(f"A filter's keys are strings, not {key!r}.")
        if key == "$not":
            return Not(self.clauses(value, depth))
        if key in ("$and", "$or"):
            if not isinstance(value, list | tuple) or (key == "$and" and not value):
                raise FilterError(f"{key} takes a list of one or more filters.")
            parts = tuple(self.clauses(part, depth) for part in value)
            return And(parts) if key == "$and" else Or(parts)
        if key.startswith("$") and key not in FIELDS:
            raise FilterError(f"Unknown operator {key}; a filter's own are $and, $or and $not.")
        return self._tests(key, value, depth)

    def _tests(self, key: str, tests: Any, depth: int) -> Filter:
        if not (isinstance(tests, Mapping) and any(str(name).startswith("$") for name in tests)):
            if isinstance(tests, Mapping) and tests and tests.keys() <= _MISSPELT:
                raise FilterError(
                    f"Unknown operator {min(tests)!r} on {key!r}. Known: {' '.join(_OPERATORS)}. "
                    "To match this very dict, put it under $eq."
                )
            tests = {"$eq": tests}
        return _all(tuple(self._test(key, name, value, depth) for name, value in tests.items()))

    def _test(self, key: str, name: Any, operand: Any, depth: int) -> Filter:
        self._enter(depth)
        if name not in _OPERATORS:
            raise FilterError(f"Unknown operator {name} on {key!r}. Known: {' '.join(_OPERATORS)}.")
        if name == "$not":
            return Not(self._tests(key, operand, depth + 1))
        operand = _operand(key, name, operand)
        if name in _FLAGS:
            return Condition(key, name) if operand else Not(Condition(key, name))
        if name == "$all":
            each = tuple(self._test(key, "$eq", item, depth) for item in operand)
            return And(each) if each else Or(())
        if name in ("$eq", "$ne", "$in", "$nin"):
            among = Condition(key, "$in", [operand] if name in ("$eq", "$ne") else operand)
            return Not(among) if name in _NEGATIONS else among
        return Condition(key, name, operand)


def _operand(key: str, name: str, given: Any) -> Any:
    try:
        operand = plain(given, f"The filter on {key!r}")
    except InputError as error:
        raise FilterError(f"{error}.") from None
    if operand is None and given is not None:
        raise FilterError(f"The filter on {key!r} is NaN, which would match documents without it.")
    kinds: tuple[type, ...]
    if name in _ORDERS:
        kinds, wanted = (int, float, str), "a number, a string or a date"
    elif name in _TEXT_TESTS:
        kinds, wanted = (str,), "a string"
    elif name in ("$in", "$nin", "$all"):
        kinds, wanted = (list,), "a list"
    elif name in _FLAGS:
        kinds, wanted = (bool,), "True or False"
    else:
        return operand
    if type(operand) not in kinds:
        raise FilterError(f"{name} on {key!r} takes {wanted}, not {repr(given)[:80]}.")
    return operand
