"""All output passes through here, so that no document can send the terminal a command."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import RenderableType

# C0 and C1 controls, marks that reorder or break lines, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def line(value: object) -> str:
    """The value on one line, with a visible mark for each character that is not text."""
    return _UNSAFE.sub("\ufffd", " ".join(str(value).split()))


def tell(message: object) -> None:
    """A note for the person, kept out of the output that programs read."""
    print(line(message), file=sys.stderr)


def print_lines(value: object) -> None:
    """Text that is laid out already."""
    print("\n".join(_UNSAFE.sub("\ufffd", row) for row in str(value).split("\n")))


def print_json(value: Any) -> None:
    """One line. Unsafe characters are escaped rather than replaced, so the data is exact."""
    unicode = (sys.stdout.encoding or "").lower().startswith("utf")
    text = json.dumps(value, ensure_ascii=not unicode)
    print(_UNSAFE.sub(lambda unsafe: f"\\u{ord(unsafe[0]):04x}", text), flush=True)


def show(part: "RenderableType") -> None:
    """Print text that has been through `line`. It is wrapped for a terminal, but not for a pipe."""
    from rich.console import Console

    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as rendered:
        console.print(part)
    print("\n".join(row.rstrip() for row in rendered.get().splitlines()), flush=True)


def print_rows(rows: Iterable[Sequence[object]]) -> None:
    """Columns that line up, however wide their characters."""
    from rich.cells import cell_len, set_cell_size

    cells = [[line(value) for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(set_cell_size, row, widths)).rstrip())
