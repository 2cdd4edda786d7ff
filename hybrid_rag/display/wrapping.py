"""A cell's text for rich, which by itself breaks lines only at spaces. Chinese has none."""

from collections.abc import Iterator
from dataclasses import dataclass

import regex
from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.measure import Measurement
from rich.text import Text

# Under the header. Box-drawing characters take two columns in many Chinese terminals.
RULE = box.Box("    \n" * 2 + " -- \n" + "    \n" * 5, ascii=True)

# What stays on one line: a character or a word, with the punctuation that belongs to it.
_UNIT = regex.compile(
    r"[（「“《]*(?:\p{Han}|[^\s\p{Han}，。；：！？、（]+)[，。；：！？、）」”》…]*|\S"
)


@dataclass
class Wrapped:
    lines: list[Text]

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement.get(console, options, Text("\n").join(self.lines))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        for line in self.lines:
            for row in line.divide(list(_breaks(line.plain, options.max_width))):
                row.rstrip()
                row.end = "\n"
                yield row


def _breaks(text: str, width: int) -> Iterator[int]:
    start = 0
    for unit in _UNIT.finditer(text):
        if unit.start() > start and cell_len(text[start : unit.end()]) > width:
            yield (start := unit.start())
