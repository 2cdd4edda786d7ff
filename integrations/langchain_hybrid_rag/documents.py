"""LangChain's documents, to and from the core's.

A result is a plain `Document` whose `score` and `trace` are instance attributes, not fields.
Pydantic leaves those out of `==`, `repr` and serialisation, so no prompt or store sees them.
"""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import Any

from langchain_core.documents import Document

import hybrid_rag
from hybrid_rag.adapting.lists import Result
from hybrid_rag.arguments import listed, strings
from hybrid_rag.documents import plain
from hybrid_rag.errors import InputError, InputTypeError
from hybrid_rag.rankings import Hit

SHOWN = ("title", "source")  # the core's fields that LangChain looks for in the metadata


def from_core(stored: hybrid_rag.Document) -> Document:
    shown = {key: value for key in SHOWN if (value := getattr(stored, key))}
    document = Document(stored.text, id=stored.id, metadata=shown | stored.metadata)
    vars(document)["_stored"] = stored
    return document


def from_hit(hit: Hit) -> Document:
    document = from_core(hit.document)
    vars(document).update(score=hit.score, trace=hit.trace)
    return document


def as_result(document: Document) -> Result[Document]:
    """With no score and an empty trace, if another library found it."""
    return Result(document, vars(document).get("score"), vars(document).get("trace", {}))


def from_result(result: Result[Document]) -> Document:
    """A copy, so that the caller's document stays as it was."""
    document = copied(result.item)
    vars(document).update(score=result.score, trace=result.trace)
    return document


def copied(document: Document) -> Document:
    return document.model_copy(update={"metadata": dict(document.metadata)})


def identity(id_key: str | None, document: Document) -> Hashable:
    """The text, or a value of the metadata. Where the metadata has no "id", that is the id."""
    if id_key is None:
        return document.page_content
    value: Hashable = document.metadata.get(id_key, document.id if id_key == "id" else None)
    if value is None:
        raise InputError(f"id_key is {id_key!r}, and a document has no such value in its metadata.")
    return value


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


def _one_each(values: Iterable[Any] | None, name: str, count: int) -> list[Any]:
    found = [] if values is None else listed(values, name)
    if found and len(found) != count:
        raise InputError(f"There are {len(found)} {name} for {count} documents.")
    return found or [None] * count
