"""The part of a hit that best shows why it was found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import fsum

import regex

from hybrid_rag.display.marks import Analyze, Span, marks, worth_marking
from hybrid_rag.rankings import Hit

LENGTH = 200  # in Latin letters; a Chinese character counts as two

# Up to the end of a clause if that is near; else up to a space; else anywhere.
_PIECE = regex.compile(r"(?s).{1,40}?(?:[，。；！？、\n]|[,.;!?](?=\s)|$)\s*|.{1,40}\s+|\X{1,40}")
_WIDE = regex.compile(r"[\p{East_Asian_Width=W}\p{East_Asian_Width=F}]")


@dataclass(frozen=True)
class Snippet:
    """`text` is the document's own characters, and `marks` are the spans of it that matched."""

    text: str
    marks: Sequence[Span] = ()
    cut_before: bool = False
    cut_after: bool = False

    def parts(self) -> Iterator[tuple[str, bool]]:
        """The text in order, each part with whether it is marked. An ellipsis shows a cut."""
        edges = [0, *(edge for span in self.marks for edge in span), len(self.text)]
        texts = [self.text[edges[i] : edges[i + 1]] for i in range(len(edges) - 1)]
        texts[0] = "…" * self.cut_before + texts[0]
        texts[-1] += (" …" if self.text.endswith(".") else "…") * self.cut_after
        return ((text, bool(i % 2)) for i, text in enumerate(texts) if text)

    def __str__(self) -> str:
        return "".join(text for text, _ in self.parts())


class Highlighter:
    """Marks one hit's matched terms. Without the index's analyzer, only those spelled as terms."""

    def __init__(self, hit: Hit, analyze: Analyze | None) -> None:
        self._hit, self._analyze = hit, analyze or _spellings
        matched = {
            spelling: weight
            for step in hit.trace.values()
            for term, weight in step.get("terms", {}).items()
            for spelling in (term, term.rpartition(":")[2])  # title:lora counts in one field
        }
        self._weights: Mapping[str, float] = worth_marking(matched)

    def marked(self, text: str) -> Snippet:
        return Snippet(text, marks(text, self._weights, self._analyze))

    def snippet(self, length: int = LENGTH, *, omit: str = "") -> Snippet:
        """From the text; or from `index_text`, if the match is only there or there is no text.

        `omit` is a line of `index_text` that is shown elsewhere.
        """
        hit = self._hit
        text, start, end, found = self._excerpt(hit.text, length)
        if hit.document.index_text and not (text and (found or self.found(hit.title))):
            rest = (row for row in hit.document.index_text.split("\n") if not omit or row != omit)
            other = self._excerpt("\n".join(rest), length)
            text, start, end, found = other if other[-1] or not text else (text, start, end, found)
        shown = self.marked(text[start:end].rstrip())
        return Snippet(shown.text, shown.marks, start > 0, end < len(text))

    def found(self, text: str) -> set[str]:
        """Which of the matched terms the text has."""
        return set(self._analyze(text)).intersection(self._weights) if self._weights else set()

    def _excerpt(self, text: str, length: int) -> tuple[str, int, int, set[str]]:
        """The run of clauses with most of the score. The passage that a model chose has a lead."""
        pieces = _PIECE.findall(text := text.strip())
        starts = [0, *accumulate(map(len, pieces))]
        widths = [0, *accumulate(len(p.rstrip()) + 1 + len(_WIDE.findall(p)) for p in pieces)]
        terms = list(map(self.found, pieces))
        chosen, lead = self._passage(text), fsum(self._weights.values()) / 2 or 1
        best: tuple[float, int, int, set[str]] = (-1, 0, 0, set())
        last = 0
        for first in range(len(pieces)):
            while last < len(pieces) and (
                last <= first or widths[last + 1] - widths[first] <= length
            ):
                last += 1
            found = set().union(*terms[first:last])
            worth = fsum(self._weights[term] for term in found)
            worth += lead * (chosen[0] < starts[first + 1] and starts[first] < chosen[1])
            if worth > best[0]:
                best = worth, starts[first], starts[last], found
        return text, *best[1:]

    def _passage(self, text: str) -> Span:
        """Where in the text the hit's passage is, if that is less than the whole document."""
        hit = self._hit
        if (passage := hit.passage) == hit.document.content:
            return 0, 0
        passage = passage.removeprefix(f"{hit.title}\n").strip()
        start = text.find(passage[:LENGTH])
        return (0, 0) if start < 0 else (start, start + len(passage))


def _spellings(text: str) -> list[str]:
    text = text.casefold()
    runs = regex.findall(r"\p{Han}+", text)
    parts = [run[i : i + n] for run in runs for n in range(1, 5) for i in range(len(run))]
    return [*regex.findall(r"[^\W\p{Han}]+", text), *parts]
