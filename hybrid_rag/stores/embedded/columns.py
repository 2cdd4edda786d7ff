"""Runs a filter's conditions on all rows at once, by testing each distinct value only once."""

from array import array
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

import numpy as np

from hybrid_rag.documents import Document
from hybrid_rag.filters import Condition, equals, identity, values_of
from hybrid_rag.lexical.segment import Mask

MAX_VERDICTS = 64


class Column:
    """What every row has at one key. It only grows."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._codes = array("i")  # by row: a place in `_values`
        self._values: list[list[Any]] = []
        self._code_of: dict[Any, int] = {}
        self._equal_to: dict[Any, list[int]] = {}  # the codes that equal an operand
        self._verdicts: OrderedDict[Condition, Mask] = OrderedDict()  # by code
        self._code([])

    def __len__(self) -> int:
        return len(self._codes)

    def append(self, row: int, document: Document) -> None:
        self.pad(row)
        if row == len(self):
            self._codes.append(self._code(values_of(document, self._key)))

    def pad(self, size: int) -> None:
        """Skip the rows that compaction removed."""
        if size > len(self):
            self._codes.extend([0] * (size - len(self)))

    def _code(self, values: list[Any]) -> int:
        key = identity(values)
        if key not in self._code_of:
            self._values.append(values)
            for operand in equals(values):
                self._equal_to.setdefault(operand, []).append(len(self._values) - 1)
            self._code_of[key] = len(self._values) - 1
        return self._code_of[key]

    def mask(self, condition: Condition, size: int) -> Mask:
        verdicts = (
            self._among(condition.wanted)
            if condition.operator == "$in"
            else self._tested(condition)
        )
        # A copy: a view that a fork or a traceback kept alive would stop the array from growing.
        return verdicts.take(np.frombuffer(self._codes[:size], np.intc))

    def _among(self, wanted: Iterable[Any]) -> Mask:
        verdicts = np.zeros(len(self._values), np.bool_)
        verdicts[[code for operand in wanted for code in self._equal_to.get(operand, ())]] = True
        return verdicts

    def _tested(self, condition: Condition) -> Mask:
        verdicts = self._verdicts.pop(condition, np.zeros(0, np.bool_))
        if fresh := [condition.holds(values) for values in self._values[len(verdicts) :]]:
            verdicts = np.append(verdicts, fresh)
        self._verdicts[condition] = verdicts
        if len(self._verdicts) > MAX_VERDICTS:
            self._verdicts.popitem(last=False)
        return verdicts
