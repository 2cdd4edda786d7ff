"""How a point holds a document: in our own collections, and in the two frameworks'."""

import hashlib
import json
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar
from uuid import UUID

import numpy as np
from qdrant_client import models

from hybrid_rag.documents import Document
from hybrid_rag.errors import StorageError
from hybrid_rag.rankings import Vector
from hybrid_rag.stores.qdrant.tags import OURS
from hybrid_rag.text import to_bytes
from hybrid_rag.vectors import Embedding, SparseVector

SPLADE = f"{OURS}_splade"  # the name of its sparse vector
Point = models.Record | models.ScoredPoint


def vector_of(point: Point, name: str) -> Any:
    named = point.vector if isinstance(point.vector, dict) else {"": point.vector}
    return named.get(name)


def splade_of(point: Point) -> SparseVector | None:
    vector = vector_of(point, SPLADE)
    return vector and SparseVector.of(vector.indices, vector.values)


def on_the_wire(vector: SparseVector) -> models.SparseVector:
    return models.SparseVector(indices=vector.tokens.tolist(), values=vector.weights.tolist())


@dataclass(frozen=True)
class Layout(ABC):
    dense: str  # the name of the dense vector
    name: ClassVar[str]
    payload: ClassVar[list[str]]  # the keys that reading a document needs

    @abstractmethod
    def point_id(self, id: str) -> str | int | None:
        """None if no point can have this id."""

    @abstractmethod
    def document(self, point: Point) -> Document: ...

    @abstractmethod
    def embedding(self, point: Point) -> Embedding | None: ...

    @abstractmethod
    def query(self, vector: Vector) -> Any: ...


class Native(Layout):
    """One point a document, with a vector for each window. The server scores the best window."""

    name = "native"
    payload: ClassVar[list[str]] = [f"{OURS}.document", f"{OURS}.spans"]

    def point_id(self, id: str) -> str:
        return str(UUID(bytes=hashlib.sha256(to_bytes(id)).digest()[:16]))

    def pack(self, document: Document) -> str:
        """As a string, since Qdrant's JSON has no infinity, huge integer or lone surrogate."""
        fields = {name: getattr(document, name) for name in Document.__slots__}
        text = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
        return text.encode("utf-8", "backslashreplace").decode()

    def document(self, point: Point) -> Document:
        try:
            fields = json.loads((point.payload or {})[OURS]["document"])
            return Document.restore(*(fields[name] for name in Document.__slots__))
        except (KeyError, TypeError, ValueError):
            raise StorageError(f"Another program wrote or changed the point {point.id}.") from None

    def embedding(self, point: Point) -> Embedding | None:
        if not (vectors := vector_of(point, self.dense)):
            return None
        spans = (point.payload or {})[OURS]["spans"]
        return Embedding(np.array(vectors, np.float32), np.array(spans, np.int64))

    def query(self, vector: Vector) -> Any:
        return [vector.tolist()]


class Adopted(Layout):
    """A document's id is its point's, and its one vector covers all of its text."""

    def point_id(self, id: str) -> str | int | None:
        with suppress(ValueError):
            point: str | int = int(id) if id.isdigit() else str(UUID(id))
            if str(point) == id and not (isinstance(point, int) and point >> 64):
                return point
        return None

    def embedding(self, point: Point) -> Embedding | None:
        vector = np.array([vector_of(point, self.dense) or [0]], np.float32)
        if not (norm := np.linalg.norm(vector)):
            return None
        return Embedding(vector / norm, np.array([[0, len(self.document(point).content)]]))

    def query(self, vector: Vector) -> Any:
        return vector.tolist()


class LangChain(Adopted):
    name = "langchain"
    payload: ClassVar[list[str]] = ["page_content", "metadata"]

    def document(self, point: Point) -> Document:
        payload = point.payload or {}
        text, metadata = payload.get("page_content") or "", payload.get("metadata")
        return Document(text, id=str(point.id), metadata=metadata)


class LlamaIndex(Adopted):
    name = "llama-index"
    payload: ClassVar[list[str]] = ["_node_content"]

    def document(self, point: Point) -> Document:
        node = json.loads((point.payload or {}).get("_node_content", "{}"))
        text = node.get("text") or (node.get("text_resource") or {}).get("text") or ""
        source = node.get("relationships", {}).get("1", {})  # NodeRelationship.SOURCE
        return Document(
            text,
            id=str(point.id),
            metadata=node.get("metadata"),
            source=source.get("node_id"),
            index_text=_embedded_text(node, text),
        )


def _embedded_text(node: dict[str, Any], text: str) -> str | None:
    """What LlamaIndex embeds: the metadata that is not excluded, and then the text."""
    hidden = node.get("excluded_embed_metadata_keys", ())
    lines = [f"{k}: {v}" for k, v in node.get("metadata", {}).items() if k not in hidden]
    return "\n".join([*lines, "", text]) if lines else None


LAYOUTS: dict[str, Any] = {layout.name: layout for layout in (Native, LangChain, LlamaIndex)}
