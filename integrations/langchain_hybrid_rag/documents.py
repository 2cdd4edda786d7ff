"""LangChain's documents, to and from the core's.

A result is a plain `Document` whose `score` and `trace` are instance attributes, not fields.
Pydantic leaves those out of `==`, `repr` and serialisation, so no prompt or store sees them.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.documents import Document

import hybrid_rag
from hybrid_rag.arguments import listed, strings
from hybrid_rag.documents import plain
from hybrid_rag.errors import InputError, InputTypeError
from hybrid_rag.rankings import Hit, Trace

SHOWN = ("title", "source")  # the core's fields that LangChain looks for in the metadata


def from_core(stored: hybrid_rag.Document) -> Document:
    shown = {key: value for key in SHOWN if (value := getattr(stored, key))}
    document = Document(stored.text, id=stored.id, metadata=shown | stored.metadata)
    vars(document).update(title=stored.title, _stored=stored)
    return document


def from_hits(hits: Sequence[Hit]) -> list[Document]:
    return scored((from_core(hit.document), hit.score, hit.trace) for hit in hits)


def scored(results: Iterable[tuple[Document, float, Trace]]) -> list[Document]:
    """One ranked list. It marks the documents themselves, so pass copies of a caller's."""
    ranking, documents = object(), []
    for document, score, trace in results:
        vars(document).update(score=score, trace=trace, _ranking=ranking)
        documents.append(document)
    return documents


def ranking_of(document: Document) -> object:
    """Equal among the results of one search; None for those of another library."""
    return vars(document).get("_ranking")


def copied(document: Document) -> Document:
    return document.model_copy(update={"metadata": dict(document.metadata)})


def to_core(document: Document, *, lenient: bool = False) -> hybrid_rag.Document:
    """A result regains the fields that LangChain has no place for.

    `lenient` leaves out metadata that JSON cannot hold, for callers who keep the original.
    """
    metadata = _storable(document.metadata) if lenient else dict(document.metadata)
    fields: dict[str, Any] = {}
    if stored := vars(document).get("_stored"):
        for key in SHOWN:
            if key in stored.metadata:
                fields[key] = getattr(stored, key)
            elif getattr(stored, key) and isinstance(metadata.get(key), str):
                fields[key] = metadata.pop(key)
        if document.page_content == stored.text:
            fields |= {"index_text": stored.index_text, "payload": stored.payload}
    return hybrid_rag.Document(
        document.page_content, id=document.id or None, metadata=metadata, **fields
    )


def _storable(metadata: dict[Any, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for key, value in metadata.items():
        with suppress(InputError):
            kept |= plain({key: value}, "metadata")
    return kept


def checked(documents: Iterable[Document], ids: Iterable[Any] | None = None) -> list[Document]:
    """The documents as a list. Each of `ids` that is not None goes on a copy of its document."""
    if isinstance(documents, Document):
        raise InputTypeError("documents must be a list; put a single Document in brackets.")
    found = listed(documents, "documents")
    for position, item in enumerate(found):
        if not isinstance(item, Document):
            raise InputTypeError(
                f"documents must hold LangChain Documents, but item {position} is a "
                f"{type(item).__module__}.{type(item).__name__}."
            )
    return [
        document if id is None else document.model_copy(update={"id": str(id)})
        for document, id in zip(found, _one_each(ids, "ids", len(found)), strict=True)
    ]


def from_texts(
    texts: Iterable[str], metadatas: Iterable[dict[Any, Any] | None] | None
) -> list[Document]:
    found = strings(texts, "texts")
    return [
        Document(text, metadata=metadata or {})
        for text, metadata in zip(found, _one_each(metadatas, "metadatas", len(found)), strict=True)
    ]


def id_strings(ids: Iterable[Any]) -> list[str]:
    """LangChain's stores also take numbers and UUIDs as ids."""
    return [str(id) for id in listed(ids, "ids")]


def _one_each(values: Iterable[Any] | None, name: str, count: int) -> list[Any]:
    found = [] if values is None else listed(values, name)
    if found and len(found) != count:
        raise InputError(f"There are {len(found)} {name} for {count} documents.")
    return found or [None] * count
