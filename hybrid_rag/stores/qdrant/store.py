"""Writes to a collection."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qdrant_client import models

from hybrid_rag import filters
from hybrid_rag.analysis.schema import Schema
from hybrid_rag.documents import Document
from hybrid_rag.errors import InputError, SettingsError, StorageError
from hybrid_rag.stores.contract import Change, new_dimensions
from hybrid_rag.stores.qdrant.collection import FORMAT_VERSION, PAGE, Collection, State
from hybrid_rag.stores.qdrant.connection import in_requests
from hybrid_rag.stores.qdrant.indexer import Indexer
from hybrid_rag.stores.qdrant.layouts import SPLADE, Native, on_the_wire
from hybrid_rag.stores.qdrant.selections import as_filter, tagged
from hybrid_rag.stores.qdrant.snapshot import QdrantSnapshot
from hybrid_rag.stores.qdrant.tags import OURS, content_tag
from hybrid_rag.stores.qdrant.weights import SPARSE
from hybrid_rag.vectors import Embedding

MOST_NUMBERS = 1 << 20  # the server's limit for one point's vectors
IDS_PER_REQUEST = 10_000


class QdrantStore:
    """`fingerprint` identifies the schema, down to the versions of its analyzer's libraries."""

    remote = True

    def __init__(
        self, collection: Collection, read_only: bool, schema: Schema, fingerprint: str | None
    ) -> None:
        self.collection, self.schema, self.analyzer = collection, schema, schema.analyzer
        self._indexer, self._read_only = Indexer(collection, schema, fingerprint), read_only
        self._described = _analysis(self.settings())

    def settings(self) -> dict[str, Any]:
        return self.collection.state().settings

    def describe(self) -> dict[str, Any]:
        return {"collection": self.collection.name, "format_version": FORMAT_VERSION}

    def snapshot(self) -> QdrantSnapshot:
        return QdrantSnapshot(self.collection, self._state(), self.schema)

    def _state(self) -> State:
        state = self.collection.state()
        if not state.size or (
            "dimensions" not in state.settings and state.settings.get("embedder")
        ):
            state = self.collection.state(fresh=True)  # another worker may have written the first
        self._described = self._described or _analysis(state.settings)
        if not state.format or _analysis(state.settings) != self._described:
            raise SettingsError(
                f"The collection {self.collection.name!r} was replaced, or given another analyzer "
                "or other fields, since it was opened. Open it again."
            )
        return state

    def require_writable(self) -> None:
        if self._read_only:
            raise StorageError("The index was opened with read_only=True.")

    def _layout_to_write(self) -> Native:
        layout = self.collection.state().layout
        if not isinstance(layout, Native):
            raise StorageError(
                f"The documents in {self.collection.name!r} belong to {layout.name}. Change them "
                "through it and call refresh(), or copy_to a collection of your own."
            )
        return layout

    def commit(self, change: Change) -> int:
        """Upserts, and then deletes. Each point is atomic, but the whole is not."""
        self.require_writable()
        writes = change.documents or change.remove is not None or "splade" in change.settings
        layout = self._layout_to_write() if writes else None
        if change.remove is not None:
            self.collection.state(fresh=True)
        snapshot = self.snapshot()
        if change.check is not None:
            change.check(snapshot)
        dimensions = new_dimensions(snapshot, change.embeddings)
        for id, embedding in change.embeddings.items():
            if embedding.vectors.size >= MOST_NUMBERS:
                raise InputError(f"Document {id!r} has more windows than Qdrant takes; split it.")
        if "splade" in change.settings and not snapshot.splade:
            self.collection.add_splade_vector()
        if change.settings:
            self.collection.save(change.settings)
            self._described = self._described | _analysis(change.settings)
        if dimensions:
            self.collection.add_dense_vector(dimensions)
        if layout is None:
            return 0
        written = sum(
            self._upsert(layout, change.documents[start : start + PAGE], change)
            for start in range(0, len(change.documents), PAGE)
        )
        removed = sum(self._remove(part, change.documents) for part in _in_parts(change.remove))
        if written or removed:
            self._indexer.catch_up(written + removed)
        return removed

    def _upsert(self, layout: Native, documents: Sequence[Document], change: Change) -> int:
        """Points that would not change are left alone, since an overwritten one lingers."""
        ids, embeddings = [layout.point_id(d.id) for d in documents], change.embeddings
        stored = self.collection.retrieve(ids, [f"{OURS}.version"])
        versions = {(point.payload or {}).get(OURS, {}).get("version") for point in stored}
        packed = [_packed(layout, d, embeddings.get(d.id)) for d in documents]
        new = [
            (d, p) for d, p in zip(documents, packed, strict=True) if p["version"] not in versions
        ]
        indexed = self._indexer.index([document for document, _ in new], added=True)
        points = []
        for (document, payload), (vector, derived) in zip(new, indexed, strict=True):
            vectors: dict[str, Any] = {SPARSE: vector}
            if document.id in embeddings:
                vectors[layout.dense] = embeddings[document.id].vectors.tolist()
            if (sparse := change.sparse.get(document.id)) and len(sparse.tokens):
                vectors[SPLADE] = on_the_wire(sparse)
            ours = {OURS: {**payload, **derived}}
            points.append(
                models.PointStruct(id=layout.point_id(document.id), vector=vectors, payload=ours)
            )
        for group in in_requests(points, self.collection.state().limits.upsert_max_batchsize):
            self.collection.call("upsert", points=group, wait=True)
        self.collection.changed(len(points))
        return len(points)

    def _remove(self, remove: filters.Filter, kept: Sequence[Document]) -> int:
        spared = filters.Condition("$id", "$in", [document.id for document in kept])
        remove, snapshot = filters.And((remove, filters.Not(spared))), self.snapshot()
        surely, doubtful = snapshot.split(remove)
        if removed := self.collection.count(surely):
            self._delete(as_filter(surely) or models.Filter())
        for page in filter(None, snapshot.passing(remove, doubtful)):
            self._delete([self._layout_to_write().point_id(document.id) for document in page])
            removed += len(page)
        self.collection.changed(removed)
        return removed

    def _delete(self, selector: Any) -> None:
        self.collection.call("delete", points_selector=selector, wait=True)

    def reusable(self, documents: Sequence[Document]) -> dict[str, Embedding]:
        layout, state = self._layout_to_write(), self._state()
        if "dimensions" not in state.settings:
            return {}
        digests = {document.id: content_tag(document) for document in documents}
        # A document's own vector comes first: the caller may have supplied it.
        snapshot = self.snapshot()
        own = snapshot.embeddings(list(digests))
        stored = snapshot.documents(list(own)).items()
        found = {id: own[id] for id, old in stored if content_tag(old) == digests[id]}
        sought = {digest for id, digest in digests.items() if id not in found}
        others: dict[str, Embedding] = {}
        while page := next(
            self.collection.pages(tagged(sought), layout.payload, [layout.dense]), None
        ):
            seen = {content_tag(layout.document(p)): layout.embedding(p) for p in page}
            others |= {digest: each for digest, each in seen.items() if each}
            sought = sought - seen.keys() if sought & seen.keys() else set()
        return {id: others[digest] for id, digest in digests.items() if digest in others} | found

    def refresh(self, full: bool) -> int:
        self.require_writable()
        self.collection.state(fresh=True)
        self._state()
        return self._indexer.refresh(full)

    def close(self) -> None:
        self.collection.call.close()


def _analysis(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those that decide a document's terms."""
    return {name: settings[name] for name in ("analyzer", "fields") if name in settings}


def _in_parts(remove: filters.Filter | None) -> Iterator[filters.Filter]:
    """Filters that together select the same, none with more ids than one request should hold."""
    match remove.parts if isinstance(remove, filters.And) else [remove]:
        case [filters.Condition("$id", "$in", ids), *rest]:
            for start in range(0, len(ids), IDS_PER_REQUEST):
                some = filters.Condition("$id", "$in", ids[start : start + IDS_PER_REQUEST])
                yield filters.And((some, *filter(None, rest)))
        case _ if remove is not None:
            yield remove


def _packed(layout: Native, document: Document, embedding: Embedding | None) -> dict[str, Any]:
    packed, spans = layout.pack(document), embedding.spans.tolist() if embedding else []
    version = hashlib.sha256(f"{packed}{spans}".encode())
    version.update(embedding.vectors.tobytes() if embedding else b"")
    return {"document": packed, "spans": spans, "version": version.hexdigest()[:24]}
