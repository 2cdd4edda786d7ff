"""One description of a table, drawn as HTML or for a terminal. Its text is never markup."""

import html
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hybrid_rag.display.terminal import visible

if TYPE_CHECKING:
    from rich.console import RenderableType

Part = tuple[str, str]  # some text, and its styles with spaces between
Line = Sequence[Part]
Cell = Sequence[Line]

# In a browser and in a terminal. No colour is opaque, so that they suit light and dark themes.
STYLES = {
    "mark": ("background:rgba(255,190,0,.35);color:inherit;padding:0", "black on bright_yellow"),
    "strong": ("font-weight:600", "bold"),
    "dim": ("opacity:.7", "dim"),
    "up": ("background:rgba(40,180,90,.3);padding:0 .25em", "green"),
    "down": ("background:rgba(235,70,70,.3);padding:0 .25em", "red"),
}
_CELL = "padding:.4em .7em;vertical-align:top;font-variant-numeric:tabular-nums;"
_NUMBERS = f"{_CELL}text-align:right;white-space:nowrap"
_PROSE = f"{_CELL}text-align:left;white-space:normal;overflow-wrap:anywhere;max-width:48em"
_ROW = "background:none;border-top:1px solid rgba(128,128,128,.35)"


def cell(text: str, style: str = "") -> Cell:
    return [[(text, style)]]


class Tabular(ABC):
    """Shows as its table, in a notebook and when printed."""

    def __init_subclass__(cls) -> None:
        # IPython prefers a class's own __repr__ to an inherited _repr_pretty_.
        super().__init_subclass__()
        cls._repr_pretty_ = cls._repr_pretty_  # type: ignore[method-assign]

    @abstractmethod
    def table(self) -> "Table": ...

    def show(self) -> None:
        """Print it with colours and marks, where the terminal has them."""
        print(self.table().text(styled=True))

    def __str__(self) -> str:
        return self.table().text()

    def _repr_html_(self) -> str:
        return self.table().html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


@dataclass(frozen=True)
class Table(Tabular):
    """The columns at the places in `prose` are aligned left and wrap; the others hold numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    prose: Sequence[int] = ()
    above: Cell = ()
    below: Cell = ()

    def html(self) -> str:
        def row(tag: str, cells: Sequence[Cell], style: str) -> str:
            drawn = (
                f'<{tag} style="{_PROSE if i in self.prose else _NUMBERS}">{_html(each)}</{tag}>'
                for i, each in enumerate(cells)
            )
            return f'<tr style="{style}">{"".join(drawn)}</tr>\n'

        head = row("th", [cell(name) for name in self.header], "")
        body = "".join(row("td", cells, _ROW) for cells in self.rows)
        table = (
            '<table style="border-collapse:collapse;table-layout:auto;margin:.3em 0;'
            f'font-size:inherit">\n<thead>{head}</thead><tbody>{body}</tbody></table>'
        )
        # Without the classes, Jupyter would typeset whatever stands between two dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"{_html(self.above)}{table if self.rows else ''}{_html(self.below)}</div>"
        )

    def __rich__(self) -> "RenderableType":
        from rich import console, table

        from hybrid_rag.display.wrapping import RULE

        tall = any(len(each) > 1 for cells in self.rows for each in cells)
        grid = table.Table(box=RULE, show_edge=False, padding=(0, 1, 0, 0), leading=int(tall))
        for i, name in enumerate(self.header):
            prose = i in self.prose
            grid.add_column(
                _rich(cell(name)),
                justify="left" if prose else "right",
                overflow="fold",
                no_wrap=not prose,
            )
        for cells in self.rows:
            grid.add_row(*map(_rich, cells))
        return console.Group(_rich(self.above), *[grid] * bool(self.rows), _rich(self.below))

    def text(self, *, width: int | None = None, styled: bool = False) -> str:
        """Wrapped to `width`, or else to the terminal's. `styled` allows it colours."""
        from rich.console import Console

        plain: dict[str, Any] = {} if styled else {"color_system": None}
        console = Console(width=width, force_jupyter=False, **plain)
        with console.capture() as drawn:
            console.print(self)
        return "\n".join(row.rstrip() for row in drawn.get().splitlines())

    def table(self) -> "Table":
        return self


def _html(lines: Cell) -> str:
    def drawn(text: str, styles: str) -> str:
        names, text = styles.split(), html.escape(visible(text))
        tag, css = "mark" if "mark" in names else "span", ";".join(STYLES[n][0] for n in names)
        return f'<{tag} style="{css}">{text}</{tag}>' if names else text

    return "".join(f"<div>{''.join(drawn(*part) for part in line)}</div>" for line in lines)


def _rich(lines: Cell) -> Any:
    from rich.text import Text

    from hybrid_rag.display.wrapping import Wrapped

    def drawn(text: str, styles: str) -> tuple[str, str]:
        return visible(text), " ".join(STYLES[name][1] for name in styles.split())

    return Wrapped([Text.assemble(*(drawn(*part) for part in line)) for line in lines])
