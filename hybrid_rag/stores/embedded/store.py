"""Writes commits, and keeps this process's snapshot up with everybody's."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from hybrid_rag.analysis.schema import Schema
from hybrid_rag.documents import Document
from hybrid_rag.errors import StorageError
from hybrid_rag.lexical import checkpoint
from hybrid_rag.lexical.numbering import Numbering
from hybrid_rag.lexical.postings import Postings
from hybrid_rag.lexical.segment import Mask
from hybrid_rag.progress import in_batches
from hybrid_rag.stores.contract import Change, new_dimensions, retried
from hybrid_rag.stores.embedded import records
from hybrid_rag.stores.embedded.database import Commit, Database
from hybrid_rag.stores.embedded.schema import CACHE_FOLDER, FORMAT_VERSION
from hybrid_rag.stores.embedded.snapshot import SETTINGS, EmbeddedSnapshot, Shared, read_documents
from hybrid_rag.threads import Lock
from hybrid_rag.vectors import Embedding

POSTINGS_FILE = f"{CACHE_FOLDER}/postings.npz"
_NO_COMMIT = Commit(0, "", 0, np.zeros(0, np.int64))
_ROWS_PER_SEGMENT = 10_000  # bounds the memory that catching up needs


class EmbeddedStore:
    """`fingerprint` identifies the schema in saved postings. Without one, none are saved."""

    remote = False

    def __init__(self, database: Database, schema: Schema, fingerprint: str | None) -> None:
        self.database, self.schema, self._fingerprint = database, schema, fingerprint
        self.analyzer = schema.analyzer
        self._numbering: Numbering | None = None
        self._file = database.folder / POSTINGS_FILE if database.folder and fingerprint else None
        self._shared = Shared(self.database, self.schema)
        self._current: EmbeddedSnapshot | None = None
        self._saved_rows = 0
        self._writing, self._advancing = Lock(), Lock()
        self._committing: int | None = None  # the process with a commit yet to be acknowledged

    def __reduce__(self) -> tuple[Any, ...]:
        return EmbeddedStore, (self.database, self.schema, self._fingerprint)

    def settings(self) -> dict[str, Any]:
        return self.database.settings()

    def describe(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION}

    def snapshot(self) -> EmbeddedSnapshot:
        current = self._current
        if current is not None and (
            self._committing == os.getpid() or self.database.newest_token() == current.commit.token
        ):
            return current
        return retried(lambda: self._catch_up({}))

    def _catch_up(self, written: Mapping[int, Document]) -> EmbeddedSnapshot:
        """`written` has rows that need not be read back."""
        with self._advancing:
            current = self._current
            if current and not self.database.has_commit(*current.commit[:2]):
                # A backup was restored over it.
                current = self._current = None
                self._shared = Shared(self.database, self.schema)
            # Before the commits are read, so that the file cannot be ahead of them.
            postings = current.postings if current else self._saved_postings()
            last = current.commit if current else _NO_COMMIT
            with self.database.view():
                commits = self.database.commits(last.number)
                if current is not None and not commits:
                    return current
                settings = self.database.settings(*SETTINGS)
                entries = self.database.entries(last.size)
            newest = commits[-1] if commits else last
            live = np.ones(newest.size, np.bool_)
            live[: last.size] = current.live if current else ()
            for commit in commits:
                live[commit.retired] = False
            self._shared.catalog.extend(last.size, live, entries)
            postings = self._advanced(postings, live, written)
            snapshot = self._current = EmbeddedSnapshot(self._shared, newest, postings, settings)
            if current is None:  # spare the next process a rebuild
                self._keep_postings(snapshot, 0.2)
            return snapshot

    def _advanced(
        self, postings: Postings, live: Mask, written: Mapping[int, Document]
    ) -> Postings:
        number = self._numbering
        if number is None or number.vocabulary is not postings.vocabulary:
            number = Numbering(self.analyzer, postings.vocabulary)
        self._numbering = number if written else None  # a write may have more commits to come
        for rows in in_batches(
            range(len(postings.live), len(live)), _ROWS_PER_SEGMENT, "Analysing"
        ):
            added = (np.flatnonzero(live[rows[0] : rows[-1] + 1]) + rows[0]).tolist()
            found = dict(read_documents(self._shared, [r for r in added if r not in written]))
            texts = ((r, self.schema.texts(found.get(r) or written[r])) for r in added)
            postings = postings.advanced(live[: rows[-1] + 1], texts, number)
        # Commits that only retire rows.
        return postings if postings.live.base is live else postings.advanced(live, (), number)

    @contextmanager
    def committing(
        self, written: Mapping[int, Document] | None = None
    ) -> Iterator[EmbeddedSnapshot]:
        """The newest state, with other writers locked out until what is appended is committed.

        The caller may put the rows that it appends into `written`.
        """
        self.require_writable()
        with self._writing:
            self.snapshot()  # most of the work, before other processes are locked out
            try:
                with self.database.writer.transaction():
                    snapshot = self.snapshot()
                    self._committing = os.getpid()
                    yield snapshot
                retried(lambda: self._catch_up(written or {}))
            finally:
                self._committing = None

    def commit(self, change: Change) -> int:
        written: dict[int, Document] = {}
        with self.committing(written) as snapshot:
            return self._write(snapshot, change, written)

    def _write(
        self, snapshot: EmbeddedSnapshot, change: Change, written: dict[int, Document]
    ) -> int:
        if change.check is not None:
            change.check(snapshot)
        settings = dict(change.settings)
        if dimensions := new_dimensions(snapshot, change.embeddings):
            settings["dimensions"] = dimensions
        rows = snapshot.rows([document.id for document in change.documents])
        known = [row for row in rows if row >= 0]
        removed = []
        if change.remove is not None:
            removed = np.setdiff1d(np.flatnonzero(snapshot.mask(change.remove)), known).tolist()
        old_documents = dict(self.database.read("documents", known))
        old_embeddings = dict(self.database.read("embeddings", known))
        added, replaced = list[tuple[Any, Any]](), []
        for document, row in zip(change.documents, rows, strict=True):
            embedding = change.embeddings.get(document.id)
            digest = records.content_digest(document) if embedding else b""
            new = records.pack_document(document), records.pack_embedding(digest, embedding)
            if new != (old_documents.get(row), old_embeddings.get(row)):
                written[snapshot.commit.size + len(added)] = document
                added.append(new)
                replaced += [row] * (row >= 0)
        if added or removed or settings:
            self.database.insert(snapshot.commit.size, added)
            if snapshot.splade:
                sparse = [change.sparse.get(document.id) for document in written.values()]
                self.database.insert_sparse(snapshot.commit.size, sparse)
            self.database.append(snapshot.commit, len(added), removed + replaced, settings)
        return len(removed)

    def reusable(self, documents: Sequence[Document]) -> dict[str, Embedding]:
        snapshot = self.snapshot()
        if snapshot.dimensions is None:
            return {}
        digests = {document.id: records.content_digest(document) for document in documents}
        # A document's own vector comes first: the caller may have supplied it.
        stored = snapshot.documents(list(digests)).items()
        found = snapshot.embeddings(
            [id for id, old in stored if records.content_digest(old) == digests[id]]
        )
        since = self.database.settings("vectors_since").get("vectors_since", 0)
        for id, digest in digests.items():
            if id not in found and (embedding := self.database.embedding_of(digest, since)):
                found[id] = embedding
        return found

    def refresh(self, full: bool) -> int:
        """Nothing here goes stale, but a vector index may be in the making."""
        self._shared.shards.refresh(self.snapshot())
        return 0

    def require_writable(self) -> None:
        if self.database.read_only:
            raise StorageError(
                "The index was opened with read_only=True, or from a read-only folder."
            )
        if not self.database.is_in_place():
            raise StorageError(f"{self.database.folder} was moved or deleted while it was open.")

    def _saved_postings(self) -> Postings:
        def accept(stamp: Any) -> bool:
            fingerprint, number, token = stamp
            return fingerprint == self._fingerprint and self.database.has_commit(number, token)

        empty = Postings(lengths=(0,) * len(self.schema.names))
        postings = (self._file and checkpoint.load(self._file, accept)) or empty
        self._saved_rows = len(postings.live)
        return postings

    def save_caches(self, share: float) -> None:
        """Save the postings if more than this share of the rows came since they last were."""
        current, self._numbering = self._current, None
        if current is not None and not self.database.read_only and self.database.is_in_place():
            self._shared.shards.keep_up(current)
            self._keep_postings(current, share)

    def _keep_postings(self, snapshot: EmbeddedSnapshot, share: float) -> None:
        rows = len(snapshot.live)
        if (
            self._file is not None
            and not self.database.read_only
            and rows - self._saved_rows > share * rows
            # An old state would bring back words that another process's compaction has erased.
            and self.database.newest_token() == snapshot.commit.token
        ):
            self._save_postings(snapshot, self._file)
            self._saved_rows = rows

    def _save_postings(self, snapshot: EmbeddedSnapshot, file: Path) -> None:
        stamp = self._fingerprint, snapshot.commit.number, snapshot.commit.token
        checkpoint.save(file, snapshot.postings, stamp)

    def compact(self) -> None:
        self.require_writable()
        with self._writing:
            self.database.purge(np.flatnonzero(~self.snapshot().live).tolist())
            if self.database.folder is not None:
                for stale in (self.database.folder / POSTINGS_FILE).parent.glob("postings.*"):
                    stale.unlink(missing_ok=True)
            self._shared.shards.forget()
            self._saved_rows = 0
            self.save_caches(0)

    def backup(self, folder: Path) -> None:
        if self.database.folder is not None and folder.resolve() == self.database.folder.resolve():
            return  # every write is there already
        with self._writing, closing(Database(folder, read_only=False)) as target:
            current = self.snapshot()
            self.database.copy_to(target)
            if self._fingerprint:
                self._save_postings(current, folder / POSTINGS_FILE)
            self._shared.shards.copy_to(folder)

    def close(self) -> None:
        with self._writing:
            try:
                with suppress(StorageError):  # they are only caches: a damaged index closes too
                    self.save_caches(0.01)
            finally:
                self._shared.shards.close()
                self.database.close()
                self._current, self._shared = None, Shared(self.database, self.schema)
