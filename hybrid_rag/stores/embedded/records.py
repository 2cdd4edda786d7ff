"""Documents and embeddings as the values of database rows, each row with a checksum."""

import hashlib
import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from hybrid_rag.documents import Document
from hybrid_rag.errors import StorageError
from hybrid_rag.text import from_bytes, to_bytes
from hybrid_rag.vectors import Embedding, SparseVector

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_decode = json.JSONDecoder().raw_decode


def to_json(value: Any) -> bytes:
    return to_bytes(_encode(value))


def from_json(data: bytes) -> Any:
    try:
        return _decode(from_bytes(data))[0]
    except (ValueError, AttributeError) as error:
        raise damaged(str(error)) from error


def damaged(cause: str) -> StorageError:
    return StorageError(f"The index's database is damaged ({cause}). Restore it from a backup.")


def checksum(values: Sequence[Any]) -> int:
    parts = [v if type(v) is bytes else b"None" if v is None else repr(v).encode() for v in values]
    return zlib.crc32(b"".join(parts))


def sealed(*values: Any) -> tuple[Any, ...]:
    """A record: the values, then their checksum."""
    return (*values, checksum(values))


def verified(record: Sequence[Any]) -> Sequence[Any]:
    """A record's values, less the checksum that ends it."""
    values = record[:-1]
    if checksum(values) != record[-1]:
        raise damaged("a row fails its checksum")
    return values


def content_digest(document: Document) -> bytes:
    """Equal for documents that would get the same embedding."""
    return hashlib.sha256(to_bytes(f"{len(document.title)} {document.content}")).digest()[:16]


def pack_document(document: Document) -> tuple[Any, ...]:
    return sealed(
        to_bytes(document.id),
        None if document.source is None else to_bytes(document.source),
        to_json(document.metadata),
        to_bytes(document.title),
        to_bytes(document.text),
        None if document.index_text is None else to_bytes(document.index_text),
        None if document.payload is None else to_json(document.payload),
    )


def unpack_document(record: Sequence[Any]) -> Document:
    id, source, metadata, title, text, index_text, payload = verified(record)
    return Document.restore(
        from_bytes(text),
        from_bytes(id),
        from_bytes(title),
        from_json(metadata),
        None if source is None else from_bytes(source),
        None if index_text is None else from_bytes(index_text),
        None if payload is None else from_json(payload),
    )


def pack_embedding(digest: bytes, embedding: Embedding | None) -> tuple[Any, ...]:
    """A document without vectors has a record too, so that a lost one is missed."""
    values: tuple[Any, ...] = None, b"", b""
    if embedding is not None:
        spans, vectors = embedding.spans.astype("<i8"), embedding.vectors.astype("<f4")
        values = digest, spans.tobytes(), vectors.tobytes()
    return sealed(*values)


def unpack_embedding(record: Sequence[Any]) -> Embedding | None:
    digest, spans, vectors = verified(record)
    if digest is None:
        return None
    places = np.frombuffer(spans, "<i8").reshape(-1, 2)
    return Embedding(np.frombuffer(vectors, "<f4").reshape(len(places), -1), places)


def pack_sparse(vector: SparseVector | None) -> tuple[Any, ...]:
    if vector is None:
        return sealed(b"", b"")
    return sealed(vector.tokens.astype("<u4").tobytes(), vector.weights.astype("<f4").tobytes())


def unpack_sparse(record: Sequence[Any]) -> SparseVector:
    tokens, weights = verified(record)
    return SparseVector(np.frombuffer(tokens, "<u4"), np.frombuffer(weights, "<f4"))
