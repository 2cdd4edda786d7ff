"""A hit as the cells of a table."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hybrid_rag.display.snippets import Highlighter, Snippet
from hybrid_rag.display.tables import Cell, Line
from hybrid_rag.display.terminal import shortened
from hybrid_rag.rankings import Hit

MOST_ITEMS = 8
MOST_AUTHORS = 3
LONGEST_LINE = 200


def document_cell(hit: Hit, highlighter: Highlighter) -> list[Line]:
    title = highlighter.marked(shortened(hit.title, LONGEST_LINE))
    snippet = highlighter.snippet(omit=_needless_names(hit, highlighter))
    lines = [marked(title, "strong"), marked(snippet), _origin(hit, highlighter)]
    return [line for line in lines if line]


def marked(snippet: Snippet, style: str = "") -> Line:
    """A mark is never dim: grey on yellow is hard to read."""
    mark = "mark" if style == "dim" else f"{style} mark"
    return [(text, mark if matched else style) for text, matched in snippet.parts()]


def _needless_names(hit: Hit, highlighter: Highlighter) -> str:
    """A paper's authors as its `index_text` has them, unless the match is behind the "et al."."""
    authors = hit.metadata.get("authors")
    names = list(map(str, authors)) if isinstance(authors, list) else []
    return "" if highlighter.found("; ".join(names[MOST_AUTHORS:])) else "; ".join(names)


def _origin(hit: Hit, highlighter: Highlighter) -> Line:
    """Who wrote it and when, and where to find it."""
    authors = hit.metadata.get("authors") or ""
    if isinstance(authors, list):
        more = " et al." * (len(authors) > MOST_AUTHORS)
        authors = "; ".join(map(str, authors[:MOST_AUTHORS])) + more
    facts = [
        hit.metadata.get("year"),
        _nearby(hit.source),
        hit.id != hit.source and _nearby(hit.id),
    ]
    rest = " · ".join(shortened(str(fact), LONGEST_LINE) for fact in facts if fact)
    names = marked(highlighter.marked(shortened(str(authors), LONGEST_LINE)), "dim")
    return [*names, (" · " * bool(names) + rest, "dim")]


def _nearby(path: str | None) -> str:
    """A path in or beside the working folder, as seen from there."""
    whole, here = Path(path or ""), Path.cwd()
    if whole.is_absolute() and whole.is_relative_to(here):
        return str(whole.relative_to(here))
    if whole.is_absolute() and len(here.parts) > 2 and whole.is_relative_to(here.parent):
        return str(".." / whole.relative_to(here.parent))
    return path or ""


def stage_cell(step: Mapping[str, Any], before: Mapping[str, Any] | None = None) -> Cell:
    """Its rank over its score; and how many places it has moved since the stage `before`."""
    rank, score = step.get("rank"), step.get("score")
    place = [(f"#{rank}", "") if rank else ("-", "dim")]
    if rank and before and before.get("rank") and (move := before["rank"] - rank):
        place = [(f"{move:+}", "up" if move > 0 else "down"), (" ", ""), *place]
    return [place] if score is None else [place, [(described(score), "dim")]]


def details(step: Mapping[str, Any]) -> Iterator[str]:
    """What a stage noted besides the rank and the score."""
    for name, value in step.items():
        if name not in ("rank", "score") and value is not False and value not in (None, {}, []):
            yield f"{name}: {'yes' if value is True else described(value)}"


def described(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if 0 < abs(value) < 0.1 else f"{value:.3f}"  # RRF's are small
    if isinstance(value, Mapping):
        order = sorted(value, key=lambda n: -value[n] if isinstance(value[n], float) else 0)
        value = [
            f"{n} ({value[n]})" if isinstance(value[n], str) else f"{n} {described(value[n])}"
            for n in order
        ]
    if isinstance(value, list):
        return ", ".join([*map(str, value[:MOST_ITEMS]), *["…"] * (len(value) > MOST_ITEMS)])
    return str(value)
