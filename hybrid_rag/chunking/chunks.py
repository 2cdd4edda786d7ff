"""Chunks as documents, each of which records where it came from."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

from hybrid_rag.arguments import listed, whole_number
from hybrid_rag.chunking.cutting import Count, Cutter
from hybrid_rag.chunking.sections import Section, Span, sections_of
from hybrid_rag.documents import MAX_CHARACTERS, Document
from hybrid_rag.errors import InputError, InputTypeError
from hybrid_rag.text import to_bytes, well_formed

Cut = tuple[Span, Section]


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
    size = whole_number(size, "size", 1, MAX_CHARACTERS)
    overlap = whole_number(overlap, "overlap", 0, size - 1)
    if not callable(count):
        raise InputTypeError(f"count must be a function from a text to its size, not {count!r}.")
    given = [documents] if isinstance(documents, Document | str) else documents
    whole = [d if isinstance(d, Document) else Document(d) for d in listed(given, "documents")]
    cutter = Cutter(size, overlap, count)
    return [each for d in whole for each in _chunks(d, _cuts(d, cutter, markdown))]


def chunk_id(document_id: str, index: int) -> str:
    return f"{document_id}#{index}"


def _cuts(document: Document, cutter: Cutter, markdown: bool) -> list[Cut]:
    text, whole = well_formed(document.text), Section(0, 0, {})
    if document.index_text is not None or not text.strip():
        return [((0, len(text)), whole)]
    sections = sections_of(text) if markdown else [whole]
    ends = [*(section.start for section in sections[1:]), len(text)]
    return [
        (span, section)
        for section, end in zip(sections, ends, strict=True)
        for span in cutter.spans(text, section, end)
    ]


def _chunks(document: Document, cuts: list[Cut]) -> Iterator[Document]:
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
