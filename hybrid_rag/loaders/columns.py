"""What a table's column holds: numbers, dates or true and false, so that filters can compare it."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

_NUMBER = re.compile(r"[-+]?[0-9]{1,15}(\.[0-9]+)?([eE][-+][0-9]{1,2})?")
_CODE = re.compile(r"0[0-9]+|[0-9]{16,}")
_FORMATTED = re.compile(r"[-+$€£¥ ]*[0-9][0-9,.' ]*[%$€£元]?")
_MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "-"}
_DATE_FORMS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y年%m月%d日", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
    *("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
)

Cells = Mapping[int, str]  # by line


@dataclass(frozen=True)
class Column:
    """`values` is by cell. `doubt` gives a line whose cell was left as text, and why."""

    values: Mapping[str, Any] = field(default_factory=dict)
    doubt: tuple[int, str] | None = None


def column(cells: Cells) -> Column:
    """From the cells that are not empty. A column of words or codes has no values."""
    missing = {cell: None for cell in cells.values() if cell.lower() in _MISSING}
    given = {line: cell for line, cell in cells.items() if cell not in missing}
    found = (_flags(given) or _dates(given) or _numbers(given)) if given else None
    if found is None:
        return Column()
    return Column({**missing, **found.values} if found.values else {}, found.doubt)


def _flags(cells: Cells) -> Column | None:
    if not all(cell.lower() in ("true", "false") for cell in cells.values()):
        return None
    return Column({cell: cell.lower() == "true" for cell in cells.values()})


def _dates(cells: Cells) -> Column | None:
    """In the form 2024-03-15, which sorts. Every cell must be written the same way."""
    readings, distinct = [], dict.fromkeys(cells.values())
    for form in _DATE_FORMS:
        with suppress(ValueError):
            readings.append({c: datetime.strptime(c, form).date().isoformat() for c in distinct})
    for line, cell in cells.items() if readings else ():
        if (one := readings[0][cell]) != (other := readings[-1][cell]):
            doubt = f"{cell!r} may be {one} or {other}, so the column stays text."
            return Column({}, (line, f"{doubt} To filter on it by date, write it like {one}."))
    return Column(readings[0]) if readings else None


def _numbers(cells: Cells) -> Column | None:
    folded = {cell: unicodedata.normalize("NFKC", cell) for cell in cells.values()}
    given = [folded[cell] for cell in cells.values()]
    numeric = [text for text in given if _NUMBER.fullmatch(text) or _FORMATTED.fullmatch(text)]
    if 2 * len(numeric) <= len(given) or any(map(_CODE.fullmatch, numeric)):
        return None
    values = {
        cell: int(text) if text.lstrip("+-").isdigit() else float(text)
        for cell, text in folded.items()
        if _NUMBER.fullmatch(text)
    }
    odd = [(line, cell) for line, cell in cells.items() if cell not in values]
    if not odd:
        return Column(values)
    fix = "To filter on it as a number, write it like 1234.5."
    # Beside 9,5 there is no telling what 1.234 means.
    if commas := [(n, c) for n, c in odd if "," in c and _FORMATTED.fullmatch(folded[c])]:
        line, cell = commas[0]
        return Column({}, (line, f"{cell!r} is ambiguous, so the column stays text. {fix}"))
    line, cell = odd[0]
    return Column(values, (line, f"{cell!r} stays text ({len(odd):,} in all). {fix}"))
