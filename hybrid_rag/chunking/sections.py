"""A Markdown text's sections, each with its headings and its code blocks."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

Span = tuple[int, int]

MAX_HEADING = 200  # characters of a heading that its section's chunks repeat

_FRONT_MATTER = r"(?s)\A\ufeff?---\r?\n\w[\w-]*:.*?\n---(?=\r?\n)|\A\ufeff"


@dataclass
class Section:
    start: int
    body: int  # where its headings end
    headings: dict[str, str]  # by level, "h1" to "h6": those that it stands under
    code: list[Span] = field(default_factory=list)


def sections_of(text: str) -> list[Section]:
    """A heading with nothing under it goes with the next."""
    starts = [0, *(line.end() for line in re.finditer(r"\r\n?|\n", text)), len(text)]
    blanked = re.sub(_FRONT_MATTER, lambda found: re.sub(r"[^\r\n]", " ", found[0]), text)
    tokens = _parser().parse(blanked)
    sections = [Section(0, 0, {})]
    for place, token in enumerate(tokens):
        start, end = (starts[line] for line in token.map or (0, 0))
        last = sections[-1]
        if token.type in ("fence", "code_block"):
            last.code.append((start, start + len(text[start:end].rstrip())))
        elif token.type == "heading_open" and token.level == 0:
            headings = {level: name for level, name in last.headings.items() if level < token.tag}
            headings[token.tag] = tokens[place + 1].content[:MAX_HEADING]
            if not text[last.body : start].strip():
                start = sections.pop().start
            sections.append(Section(start, end, headings))
    return sections


@cache
def _parser() -> Any:
    from markdown_it import MarkdownIt

    parser = MarkdownIt().disable("inline")
    parser.parse("#")  # it compiles its rules on first use, which two threads must not do at once
    return parser
