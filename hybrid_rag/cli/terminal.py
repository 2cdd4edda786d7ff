"""All output passes through here, so that no document can send the terminal a command."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from hybrid_rag.display.tables import Table
from hybrid_rag.display.terminal import UNSAFE, columns, line

UNWRAPPED = 10_000  # columns


def tell(message: object) -> None:
    """A note for the person, kept out of the output that programs read."""
    print(line(message), file=sys.stderr)


def print_lines(value: object) -> None:
    """Text that is laid out already."""
    print("\n".join(UNSAFE.sub("\ufffd", row) for row in str(value).split("\n")))


def print_json(value: Any) -> None:
    """One line. Unsafe characters are escaped rather than replaced, so the data is exact."""
    unicode = (sys.stdout.encoding or "").lower().startswith("utf")
    text = json.dumps(value, ensure_ascii=not unicode)
    print(UNSAFE.sub(lambda unsafe: f"\\u{ord(unsafe[0]):04x}", text), flush=True)


def show(table: Table) -> None:
    """It is wrapped for a terminal, but not for a pipe."""
    print(table.text(width=None if sys.stdout.isatty() else UNWRAPPED, styled=True), flush=True)


def print_rows(rows: Iterable[Sequence[object]]) -> None:
    print(columns(rows, left=2))
