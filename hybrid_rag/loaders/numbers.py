"""Which cells of a table's column are numbers, so that filters can compare them."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

_NUMBER = re.compile(r"[-+]?[0-9]{1,15}(\.[0-9]+)?([eE][-+][0-9]{1,2})?")
_CODE = re.compile(r"0[0-9]+|[0-9]{16,}")
_FORMATTED = re.compile(r"[-+$€£¥ ]*[0-9][0-9,.' ]*[%$€£元]?")
_MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "-"}


@dataclass(frozen=True)
class Numbers:
    """`values` is by cell. `doubt` gives a line whose number was left as text, and why."""

    values: dict[str, float | None] = field(default_factory=dict)
    doubt: tuple[int, str] | None = None

    @classmethod
    def of(cls, cells: Mapping[int, str]) -> Self:
        """From the cells that are not empty, by line. A column of words or codes has none."""
        folded = {cell: unicodedata.normalize("NFKC", cell) for cell in cells.values()}
        values: dict[str, float | None] = {c: None for c in folded if c.lower() in _MISSING}
        given = [folded[cell] for cell in cells.values() if cell not in values]
        numeric = [text for text in given if _NUMBER.fullmatch(text) or _FORMATTED.fullmatch(text)]
        if 2 * len(numeric) <= len(given) or any(map(_CODE.fullmatch, numeric)):
            return cls()
        for cell, text in folded.items():
            if _NUMBER.fullmatch(text):
                values[cell] = int(text) if text.lstrip("+-").isdigit() else float(text)
        odd = [(line, cell) for line, cell in cells.items() if cell not in values]
        if not odd:
            return cls(values)
        fix = "To filter on it as a number, write it like 1234.5."
        # Beside 9,5 there is no telling what 1.234 means.
        if commas := [(n, c) for n, c in odd if "," in c and _FORMATTED.fullmatch(folded[c])]:
            line, cell = commas[0]
            return cls({}, (line, f"{cell!r} is ambiguous, so the column stays text. {fix}"))
        line, cell = odd[0]
        return cls(values, (line, f"{cell!r} stays text ({len(odd):,} in all). {fix}"))
