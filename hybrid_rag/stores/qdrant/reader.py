"""One batch's requests, sent together, and the points that came back."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from qdrant_client import models

from hybrid_rag.analysis.schema import Schema
from hybrid_rag.documents import Document
from hybrid_rag.stores.qdrant.collection import Collection, State
from hybrid_rag.stores.qdrant.layouts import SPLADE, Point, splade_of, vector_of
from hybrid_rag.threads import Lock
from hybrid_rag.vectors import Embedding, SparseVector


class Reader:
    def __init__(self, collection: Collection, state: State, schema: Schema) -> None:
        self.schema, self.translator = schema, state.translator(schema)
        self.collection, self.state, self._layout = collection, state, state.layout
        self.wants_vectors = False  # once the dense leg is in use, every candidate brings its own
        self._waiting: dict[Hashable, models.QueryRequest] = {}
        self._answers: dict[Hashable, list[Point]] = {}
        self._points: dict[str, Point | None] = {}  # by document id; None if there is none
        self._embeddings: dict[str, Embedding | None] = {}
        self._sparse: dict[str, SparseVector | None] = {}
        self._lock = Lock()

    @property
    def size(self) -> int:
        return max(self.state.size, 1)

    def expect(self, requests: Mapping[Hashable, models.QueryRequest]) -> None:
        """Queue these for the next round trip. A key stands for its request."""
        with self._lock:
            self._waiting |= {key: r for key, r in requests.items() if key not in self._answers}

    def answer(self, key: Hashable) -> list[Point]:
        with self._lock:
            if key not in self._answers:
                for request in self._waiting.values():
                    if self.wants_vectors and request.with_payload == self._layout.payload:
                        own: Any = request.with_vector or []
                        request.with_vector = sorted({*own, self._layout.dense})
                answers = self.collection.query(self.state, list(self._waiting.values()))
                self._answers |= zip(self._waiting, answers, strict=True)
                self._waiting = {}
            return self._answers[key]

    def remember(self, point: Point) -> Document:
        document = self._layout.document(point)
        with self._lock:
            first = self._points[document.id] = self._points.get(document.id) or point
            if document.id not in self._embeddings and vector_of(point, self._layout.dense):
                self._embeddings[document.id] = self._layout.embedding(point)
            if document.id not in self._sparse and (sparse := splade_of(point)):
                self._sparse[document.id] = sparse
        return document if first.payload == point.payload else self._layout.document(first)

    def documents(self, ids: Sequence[str]) -> dict[str, Document]:
        with self._lock:
            self._fetch([id for id in ids if id not in self._points], False)
            return {id: self._layout.document(point) for id in ids if (point := self._points[id])}

    def embeddings(self, ids: Sequence[str]) -> dict[str, Embedding]:
        if "dimensions" not in self.state.settings:
            return {}
        with self._lock:
            missing = [id for id in ids if id not in self._embeddings]
            self._fetch(missing, [self._layout.dense])
            return {id: found for id in ids if (found := self._embeddings.setdefault(id, None))}

    def sparse_vectors(self, ids: Sequence[str]) -> dict[str, SparseVector]:
        with self._lock:
            self._fetch([id for id in ids if id not in self._sparse], [SPLADE])
            return {id: found for id in ids if (found := self._sparse.setdefault(id, None))}

    def _fetch(self, ids: Sequence[str], vectors: list[str] | bool) -> None:
        points = [p for p in dict.fromkeys(map(self._layout.point_id, ids)) if p is not None]
        for point in self.collection.retrieve(points, self._layout.payload, vectors) if ids else ():
            self.remember(point)
        for id in ids:
            self._points.setdefault(id, None)
