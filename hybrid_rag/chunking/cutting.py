"""Where to cut a section: between paragraphs, lines, sentences, clauses, and then words."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from hybrid_rag.chunking.sections import Section, Span

Count = Callable[[str], int]

# The splitter cuts at line breaks before sentences, and knows no abbreviations. So it reads a copy
# of the same length, where rare characters stand in for those that it would misjudge.
_HIDE = str.maketrans(
    "\n\r.“‘「『（《(", "\u2004\u2005\ue000\ue001\ue002\ue003\ue004\ue005\ue006\ue007"
)
_STOP = str.maketrans(
    ".,;，；、", "\u1803\u1809\u1944\u1945\ua60e\ua60f"
)  # Unicode's sentence ends
_BACK = {stand_in: real for table in (_HIDE, _STOP) for real, stand_in in table.items()}

_NO_END = (
    r"\b(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|Figs?|Eqs?|Sec|Vol|pp|vs|cf|al|e\.g|i\.e)\."
    r"|\bNo\.(?= ?\d)|(?m:^)[ \t]*\d+\.|(?<=[。！？”’」』）])[“‘「『（《(]+"
)
_END = (
    r"""(?:[。！？!?]+|\.(?=[”’"')]*\s++[^a-z]))[”’」』）"')]*"""
    r"|\n[ \t\r]*\n|\n(?=[ \t]*(?:[|>]|[-*+] |\d+[\ue000)] ))"  # a paragraph, row or list item
)
_LESSER_ENDS = (r"\.(?=\s)", r"；|;(?=\s)", r"[，、]|,(?=\s)")


class Cutter:
    def __init__(self, size: int, overlap: int, count: Count) -> None:
        from semantic_text_splitter import TextSplitter

        self._size, self._count = size, count
        if count is len:
            self._splitter = TextSplitter(size, overlap)
        else:
            self._splitter = TextSplitter.from_callback(self._measure, size, overlap)

    def spans(self, text: str, section: Section, end: int) -> Iterator[Span]:
        """Where in the text the chunks of this section are."""
        marked = _marked(text, section, end, self._fits)
        for a, b in pairwise([0, *_forced_cuts(marked, self._size), len(marked)]):
            for offset, piece in self._splitter.chunk_indices(marked[a:b]):
                start = section.start + a + offset
                yield start, start + len(piece)

    def _measure(self, marked: str) -> int:
        return len(marked) if self._count is len else self._count(marked.translate(_BACK))

    def _fits(self, marked: str) -> bool:
        return self._measure(marked.strip()) <= self._size


def _marked(text: str, section: Section, end: int, fits: Callable[[str], bool]) -> str:
    """The section as the splitter should read it."""
    edges = [section.body, *(edge for span in section.code for edge in span), end]
    parts = [text[a:b] for a, b in pairwise(edges)]  # prose and code, in turn
    units = [
        unit
        for place, part in enumerate(parts)
        for unit in ([part] if place % 2 else _sentences(part, fits))
    ]
    heading = text[section.start : section.body]
    body = "".join(_unbroken(unit) if fits(unit) else unit for unit in units)
    indent, first = len(body) - len(body.lstrip()), next(filter(str.strip, units), "")
    opening = heading + body[:indent]
    if fits(opening + first.lstrip()) or not fits(first):  # the heading stays with what follows
        opening = opening.translate(_HIDE)
    return opening + body[indent:]


def _sentences(prose: str, fits: Callable[[str], bool]) -> Iterator[str]:
    """One that is too long gets ends at its clauses."""
    prose = re.sub(_NO_END, lambda found: found[0].translate(_HIDE), prose)
    for start, end in pairwise([0, *(found.end() for found in re.finditer(_END, prose)), None]):
        yield from _clauses(prose[start:end], _LESSER_ENDS, fits)


def _clauses(text: str, ends: tuple[str, ...], fits: Callable[[str], bool]) -> Iterator[str]:
    if not ends or fits(text):
        yield text
        return
    *parts, last = re.split(f"({ends[0]})", text)
    for part, mark in zip(parts[::2], parts[1::2], strict=True):
        yield from _clauses(part + mark.translate(_STOP), ends[1:], fits)
    yield from _clauses(last, ends[1:], fits)


def _forced_cuts(marked: str, size: int) -> Iterator[int]:
    """Within very long runs without a sentence's end, which the splitter reads again and again."""
    step = max(5000, 20 * size)
    for run in re.finditer("[^\n.!?。！？" + ".,;，；、".translate(_STOP) + "]+", marked):
        for limit in range(run.start() + step, run.end() - step, step):
            yield marked.rfind(" ", limit - size, limit) + 1 or limit


def _unbroken(unit: str) -> str:
    """On one line, apart from the space around it."""
    inner = unit.strip()
    return unit.replace(inner, inner.replace("\n", "\u2004").replace("\r", "\u2005"), 1)
