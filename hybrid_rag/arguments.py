"""Checks of callers' arguments, with errors that name the argument."""

import math
from collections.abc import Iterable, Mapping
from enum import Enum
from numbers import Integral, Real
from typing import Any, TypeVar

from hybrid_rag.errors import InputError, InputTypeError

Item = TypeVar("Item")


class Default(Enum):
    """An argument that was left out, where None has a meaning of its own."""

    DEFAULT = "default"

    def __repr__(self) -> str:
        return "..."


DEFAULT = Default.DEFAULT


def listed(items: Iterable[Item], name: str) -> list[Item]:
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        kind = type(items).__name__
        raise InputTypeError(f"{name} must be a list, not a {kind}; put a single one in brackets.")
    return list(items)


def strings(items: Iterable[str], name: str) -> list[str]:
    found = listed(items, name)
    for position, item in enumerate(found):
        if not isinstance(item, str):
            kind = type(item).__name__
            raise InputTypeError(f"{name} must hold strings, but item {position} is a {kind}.")
    return found


def whole_number(value: Any, name: str, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputTypeError(f"{name} must be a whole number, not {value!r}.")
    return int(number(value, name, low, high))


def number(value: Any, name: str, low: float, high: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputTypeError(f"{name} must be a number, not {value!r}.")
    if not (math.isfinite(value) and low <= float(value) <= high):
        bounds = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise InputError(f"{name} must be {bounds}, not {value!r}.")
    return float(value)
