"""Turns a caller's documents into commits: checked first, embedded only where needed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from hybrid_rag.analysis import Analyzer
from hybrid_rag.arguments import listed, strings
from hybrid_rag.documents import Document
from hybrid_rag.errors import InputError, InputTypeError, SettingsError, SnapshotExpiredError
from hybrid_rag.filters import Filter
from hybrid_rag.models.splade import Splade
from hybrid_rag.models.vectorizer import Record, Vectorizer, generation
from hybrid_rag.progress import in_batches
from hybrid_rag.stores.contract import Change, Snapshot, Store, require_splade, retried
from hybrid_rag.vectors import Embedding, SparseVector, unit_rows

EMBEDDED_PER_COMMIT = 128  # the most work that an interruption loses
PLAIN_PER_COMMIT = 5_000
STREAMED_AT_ONCE = 256


def as_documents(
    items: Iterable[Document | str], source: str | None = None, written: int = 0
) -> list[Document]:
    """With `source`, the documents are put under it. `written` counts those that went before."""
    if isinstance(items, Document):
        raise InputTypeError("documents must be a list; put a single Document in brackets.")
    if hasattr(items, "columns"):  # iterating over it would index the columns' names
        raise InputTypeError("documents must be a list, not a table; pass one of its columns.")
    documents = []
    for position, item in enumerate(listed(items, "documents"), written):
        try:
            documents.append(_as_document(item, source))
        except InputError as error:
            done = f"The first {written:,} were" if written else "Nothing was"
            raise type(error)(f"{done} written. At position {position}: {error}") from None
    return documents


def streamed(items: Iterable[Document | str]) -> Iterator[list[Document]]:
    """A few at a time, for the caller to write before more are read."""
    rest, written = iter(items), 0
    while part := as_documents(islice(rest, STREAMED_AT_ONCE), written=written):
        yield part
        written += len(part)


def _as_document(item: object, source: str | None) -> Document:
    if isinstance(item, str):
        return Document(item, source=source)
    if not isinstance(item, Document):
        kind = f"{type(item).__module__}.{type(item).__name__}".removeprefix("builtins.")
        raise InputTypeError(f"expected a hybrid_rag.Document or a string, not a {kind}.")
    if source is not None and item.source not in (None, source):
        raise InputError(f"Document {item.id!r} has the source {item.source!r}, not {source!r}.")
    # Made anew in any case, since its metadata may have been edited since it was checked.
    return item.under(item.source if source is None else source)


@dataclass(frozen=True)
class Writer:
    store: Store
    vectorizer: Vectorizer | None
    durable: bool  # whether the index can be reopened, and so needs to know its embedder again
    splade: Splade | None
    origin: Store | None = None  # the store that is being copied

    def write(
        self, documents: Sequence[Document], vectors: Any, remove: Filter | None = None
    ) -> None:
        """With `remove`, everything is one commit; without, each batch is kept as it is done."""
        supplied = _supplied(documents, vectors)
        documents = list({document.id: document for document in documents}.values())
        if type(self.store.analyzer) is not Analyzer:  # it must not fail once they are stored
            columns = (texts for d in documents for texts in self.store.schema.texts(d))
            for text in (text for texts in columns for text in texts if text):
                strings(self.store.analyzer(text), "The analyzer's result")
        retried(lambda: self._write(documents, supplied, remove))

    def _write(
        self, documents: Sequence[Document], supplied: dict[str, Embedding], remove: Filter | None
    ) -> None:
        runs_a_model = self.splade or (self.vectorizer and not supplied)
        size = EMBEDDED_PER_COMMIT if runs_a_model else PLAIN_PER_COMMIT
        began = generation(self.store.snapshot().embedder)
        pending: dict[str, Embedding] = {}
        pending_sparse: dict[str, SparseVector] = {}
        used = None
        for batch in in_batches(documents, size, "Indexing", slow=size < PLAIN_PER_COMMIT):
            found = (
                {d.id: supplied[d.id] for d in batch}
                if supplied
                else dict(self.store.reusable(batch))
            )
            if new := [d for d in batch if d.id not in found and d.content.strip()]:
                used = self._vectorizer()
                found |= used.embed_documents(new) if used else {}
            sparse = self.sparse_vectors(batch)
            if remove is None:
                self._commit(Change(batch, found, sparse=sparse), used, began)
            else:
                pending |= found
                pending_sparse |= sparse
        if remove is not None:
            self._commit(Change(documents, pending, remove, sparse=pending_sparse), used, began)

    def sparse_vectors(self, documents: Sequence[Document]) -> dict[str, SparseVector]:
        """By id: taken from the store or `origin` if it has that text under that id, or encoded."""
        if self.splade is None:
            return {}
        missing, found = {d.id: d for d in documents if d.content.strip()}, {}
        for snapshot in (store.snapshot() for store in (self.store, self.origin) if store):
            if snapshot.splade == self.splade.name:
                vectors = snapshot.sparse_vectors(list(missing))
                for id, old in snapshot.documents(list(vectors)).items():
                    if (old.title, old.body) == (missing[id].title, missing[id].body):
                        found[id] = vectors[id]
                        del missing[id]
        return found | (self.splade.encode_documents(list(missing.values())) if missing else {})

    def check_splade(self, snapshot: Snapshot) -> None:
        require_splade(snapshot, self.splade.name if self.splade else None)

    def _vectorizer(self) -> Vectorizer | None:
        snapshot = self.store.snapshot()
        if self.vectorizer is not None:
            return self.vectorizer.matching(_maker(snapshot))
        if snapshot.embedder:
            raise SettingsError(
                f"The index is embedded with {snapshot.embedder['name']}, so new text needs "
                "a vector. Open it without embedder=None, or pass vectors=."
            )
        return None

    def _commit(self, change: Change, used: Vectorizer | None, began: int) -> None:
        def check(snapshot: Snapshot) -> None:  # another process may have written first
            if generation(snapshot.embedder) != began:
                raise SnapshotExpiredError("The index's embedder was changed during the write.")
            if used is not None:
                used.check(_maker(snapshot))
            self.check_splade(snapshot)

        if used and self.durable and "probe" not in (_maker(self.store.snapshot()) or {}):
            change = replace(change, settings={"embedder": used.probed_record()})
        self.store.commit(replace(change, check=check))


def _maker(snapshot: Snapshot) -> Record | None:
    """The embedder on record, once it has made vectors: until then any may take its place."""
    return snapshot.embedder if snapshot.dimensions else None


def _supplied(documents: Sequence[Document], vectors: Any) -> dict[str, Embedding]:
    if vectors is None or not (documents or np.size(vectors)):
        return {}
    rows = unit_rows(vectors, len(documents), "Nothing was written. vectors=")
    return {
        document.id: Embedding(row[None], np.array([[0, len(document.content)]]))
        for document, row in zip(documents, rows, strict=True)
    }
