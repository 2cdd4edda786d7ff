"""A new embedder's vectors, kept aside until every document has them."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hybrid_rag.documents import Document
from hybrid_rag.progress import in_batches
from hybrid_rag.stores.embedded import records
from hybrid_rag.stores.embedded.snapshot import EmbeddedSnapshot
from hybrid_rag.stores.embedded.store import EmbeddedStore
from hybrid_rag.vectors import Embedding


@dataclass(frozen=True)
class Staging:
    store: EmbeddedStore
    token: str  # names the embedder, so that two runs with different ones share nothing
    embed: Callable[[Sequence[Document]], Mapping[str, Embedding]]
    batch: int

    def fill(self, start: int) -> int:
        """Embed the rows from `start` on while others write; return where that ended."""
        snapshot = self.store.snapshot()
        for documents in self._batches(snapshot, start, "Embedding"):
            self._vectors(documents)
        return snapshot.commit.size

    def swap(self, settings: Callable[[EmbeddedSnapshot], Mapping[str, Any]]) -> int:
        """In one commit, retire every row and write it again with the new vectors."""
        database = self.store.database
        with self.store.committing() as snapshot:
            first, added = snapshot.commit.size, 0
            for documents in self._batches(snapshot, 0, "Switching"):
                vectors = self._vectors(documents)
                rows = [
                    (
                        records.pack_document(d),
                        records.pack_embedding(records.content_digest(d), vectors.get(d.id)),
                    )
                    for d in documents
                ]
                database.insert(first + added, rows)
                if snapshot.splade:
                    sparse = snapshot.sparse_vectors([d.id for d in documents])
                    database.insert_sparse(first + added, [sparse[d.id] for d in documents])
                added += len(rows)
            retired = np.flatnonzero(snapshot.live).tolist()
            changes = {**settings(snapshot), "vectors_since": first}
            database.append(snapshot.commit, added, retired, changes)
            database.writer.all("DELETE FROM staged")
        return added

    def _batches(
        self, snapshot: EmbeddedSnapshot, start: int, label: str
    ) -> Iterator[list[Document]]:
        live = (np.flatnonzero(snapshot.live[start:]) + start).tolist()
        for rows in in_batches(live, self.batch, label):
            found = self.store.database.read("documents", rows)
            yield [records.unpack_document(record) for _, record in found]

    def _vectors(self, documents: Sequence[Document]) -> dict[str, Embedding]:
        """By id. Those that are not staged yet are embedded, and then are."""
        writer, found = self.store.database.writer, {}
        keys = {d.id: self._key(d) for d in documents if d.content.strip()}
        for id, key in keys.items():
            for record in writer.all("SELECT * FROM staged WHERE digest = ?", [key]):
                if embedding := records.unpack_embedding(record):
                    found[id] = embedding
        if missing := [d for d in documents if d.id in keys and d.id not in found]:
            fresh = self.embed(missing)
            with writer.transaction() as sqlite:
                sqlite.executemany(
                    "INSERT OR REPLACE INTO staged VALUES (?, ?, ?, ?)",
                    [records.pack_embedding(keys[id], each) for id, each in fresh.items()],
                )
            found |= fresh
        return found

    def _key(self, document: Document) -> bytes:
        return hashlib.sha256(self.token.encode() + records.content_digest(document)).digest()[:16]
