"""Hits as a person reads them in a terminal, and as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hybrid_rag.cli import terminal
from hybrid_rag.cli.terminal import line
from hybrid_rag.rankings import Hit

PASSAGE_COLUMNS = 240
MOST_TERMS = 8


def as_json(hits: Sequence[Hit]) -> list[dict[str, Any]]:
    fields = ("id", "score", "title", "text", "passage", "source", "metadata", "trace")
    return [
        {"rank": rank, **{name: getattr(hit, name) for name in fields}}
        for rank, hit in enumerate(hits, start=1)
    ]


def show(hits: Sequence[Hit], explain: bool) -> None:
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 2))
    table.add_column(justify="right", no_wrap=True)
    table.add_column(justify="right", no_wrap=True)
    table.add_column(overflow="fold")
    for rank, hit in enumerate(hits, start=1):
        if rank > 1:
            table.add_row()
        passage = Text(line(_passage(hit)[: 4 * PASSAGE_COLUMNS]))
        passage.truncate(PASSAGE_COLUMNS, overflow="ellipsis")
        lines = [Text(line(hit.title), "bold"), passage, Text(line(_origin(hit)), "dim")]
        if explain:
            lines += [Text(line(step), "cyan") for step in _steps(hit)]
        table.add_row(str(rank), f"{hit.score:.3f}", Text("\n").join(filter(None, lines)))
    terminal.show(table)


def _passage(hit: Hit) -> str:
    """The part that matched, without the title and the keywords that were indexed with it."""
    passage = hit.passage.removeprefix(f"{hit.title}\n" if hit.title else "")
    return hit.text if passage.startswith(hit.text) else passage


def _origin(hit: Hit) -> str:
    """Who wrote it and when, and where to find it."""
    authors = hit.metadata.get("authors")
    if isinstance(authors, list):
        authors = "; ".join(map(str, authors[:3])) + " et al." * (len(authors) > 3)
    source = hit.source
    if source and Path(source).is_relative_to(Path.cwd()):
        source = str(Path(source).relative_to(Path.cwd()))
    parts = [authors, hit.metadata.get("year"), source, hit.id != hit.source and hit.id]
    return " · ".join(str(part) for part in parts if part)


def _steps(hit: Hit) -> Iterator[str]:
    for stage, step in hit.trace.items():
        place = f"#{step['rank']}" if step.get("rank") else "unranked"
        facts = [
            f"{name} {_value(value)}"
            for name, value in step.items()
            if name != "rank" and value not in (None, {})
        ]
        yield f"{stage}: {', '.join([place, *facts])}"


def _value(value: Any) -> str:
    if not isinstance(value, Mapping):
        return f"{value:.3f}" if isinstance(value, float) else str(value)
    items = sorted(value.items(), key=lambda item: -item[1] if isinstance(item[1], float) else 0)
    shown = [f"{name} {_value(each)}" for name, each in items[:MOST_TERMS]]
    return f"({', '.join(shown + ['…'] * (len(items) > MOST_TERMS))})"
