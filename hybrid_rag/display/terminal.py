"""Text that no terminal will obey, and columns that line up however wide their characters."""

import re
from collections.abc import Iterable, Sequence

# C0 and C1 controls, marks that reorder or break lines, and halves of surrogate pairs.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """On one line, with a visible mark for each character that is not text."""
    return UNSAFE.sub("\ufffd", re.sub(r"\s+", " ", text))


def line(value: object) -> str:
    return visible(str(value)).strip()


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def columns(rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """The first `left` columns are aligned left, and the others right. Nothing wraps."""
    from rich.cells import cell_len

    cells = [list(map(line, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(place: int, cell: str) -> str:
        gap = " " * (widths[place] - cell_len(cell))
        return cell + gap if place < left else gap + cell

    return "\n".join("  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in cells)
