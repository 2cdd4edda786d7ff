"""Cuts documents into chunks that end where sentences, sections and code blocks do."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from hybrid_rag.arguments import listed, whole_number
from hybrid_rag.documents import MAX_CHARACTERS, Document
from hybrid_rag.errors import InputError, InputTypeError
from hybrid_rag.text import to_bytes, well_formed

Span = tuple[int, int]
Count = Callable[[str], int]

MAX_HEADING = 200  # characters of a heading that its section's chunks repeat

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
_FRONT_MATTER = r"(?s)\A\ufeff?---\r?\n\w[\w-]*:.*?\n---(?=\r?\n)|\A\ufeff"


@dataclass
class _Section:
    start: int
    body: int  # where its headings end
    headings: dict[str, str]  # by level, "h1" to "h6": those that it stands under
    code: list[Span] = field(default_factory=list)


def chunk(
    documents: Document | str | Iterable[Document | str],
    size: int = 1000,
    *,
    overlap: int = 0,
    markdown: bool = True,
    count: Count = len,
) -> list[Document]:
    """Chunks of at most `size`, as `count` measures it, that share at most `overlap`.

    Each Markdown heading starts a chunk. A sentence or code block is cut only if it is over `size`.
    A chunk keeps its document's fields, and says in `metadata["chunk"]` where it was. Its source
    is the document's, or else the document's id. A document with an `index_text` stays whole.
    """
    from semantic_text_splitter import TextSplitter

    size = whole_number(size, "size", 1, MAX_CHARACTERS)
    overlap = whole_number(overlap, "overlap", 0, size - 1)
    if not callable(count):
        raise InputTypeError(f"count must be a function from a text to its size, not {count!r}.")

    def measure(text: str) -> int:
        return len(text) if count is len else count(text.translate(_BACK))

    if count is len:
        splitter = TextSplitter(size, overlap)
    else:
        splitter = TextSplitter.from_callback(measure, size, overlap)

    def cut(document: Document) -> Iterator[tuple[Span, _Section]]:
        text = well_formed(document.text)
        if document.index_text is not None or not text.strip():
            yield (0, len(text)), _Section(0, 0, {})
            return
        sections = _sections(text) if markdown else [_Section(0, 0, {})]
        ends = [*(section.start for section in sections[1:]), len(text)]
        for section, end in zip(sections, ends, strict=True):
            marked = _marked(text, section, end, lambda part: measure(part.strip()) <= size)
            for a, b in pairwise([0, *_forced_cuts(marked, size), len(marked)]):
                for offset, piece in splitter.chunk_indices(marked[a:b]):
                    start = section.start + a + offset
                    yield (start, start + len(piece)), section

    given = [documents] if isinstance(documents, Document | str) else documents
    whole = [d if isinstance(d, Document) else Document(d) for d in listed(given, "documents")]
    return [each for document in whole for each in _chunks(document, list(cut(document)))]


def chunk_id(document_id: str, index: int) -> str:
    return f"{document_id}#{index}"


def _chunks(document: Document, cuts: list[tuple[Span, _Section]]) -> Iterator[Document]:
    if "chunk" in document.metadata:
        raise InputError(f"Document {document.id!r} already has the metadata key 'chunk'.")
    text, last_end = document.text, 0
    version = hashlib.sha256(to_bytes(f"{[span for span, _ in cuts]}{text}")).hexdigest()[:12]
    for index, ((start, end), section) in enumerate(cuts):
        headings = list(section.headings.values())
        place: dict[str, Any] = {"document": document.id, "index": index, "version": version}
        place |= {"start": start, "end": end, "gap": text[last_end:start], "headings": headings}
        above = " > ".join(headings if start >= section.body else headings[:-1])
        yield Document(
            text[start:end],
            id=chunk_id(document.id, index),
            title=document.title,
            metadata={**document.metadata, "chunk": place},
            source=document.id if document.source is None else document.source,
            index_text=f"{above}\n{text[start:end]}" if above else document.index_text,
            payload=document.payload,
        )
        last_end = end


def _sections(text: str) -> list[_Section]:
    """A heading with nothing under it goes with the next."""
    from markdown_it import MarkdownIt

    starts = [0, *(line.end() for line in re.finditer(r"\r\n?|\n", text)), len(text)]
    blanked = re.sub(_FRONT_MATTER, lambda found: re.sub(r"[^\r\n]", " ", found[0]), text)
    tokens = MarkdownIt().disable("inline").parse(blanked)
    sections = [_Section(0, 0, {})]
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
            sections.append(_Section(start, end, headings))
    return sections


def _marked(text: str, section: _Section, end: int, fits: Callable[[str], bool]) -> str:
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
