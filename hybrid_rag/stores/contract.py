"""What the legs and the facade need of a store."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.analysis.schema import Analyze as Analyze
from hybrid_rag.analysis.schema import Schema
from hybrid_rag.documents import Document
from hybrid_rag.errors import InputError, SettingsError, SnapshotExpiredError
from hybrid_rag.filters import Filter
from hybrid_rag.lexical.formula import BM25Parameters
from hybrid_rag.rankings import Vector
from hybrid_rag.vectors import Embedding, SparseVector

Result = TypeVar("Result")


class Search(Protocol):
    def expect(self, filter: Filter | None, depth: int) -> None:
        """`best` will be asked this. A remote store answers all that it expects in one trip."""

    def best(self, filter: Filter | None, depth: int) -> dict[str, float]: ...


class TermSearch(Search, Protocol):
    """One query's terms against one snapshot. Arrays follow the order of the terms."""

    @property
    def idf(self) -> NDArray[np.float64]:
        """Times how often the term counts."""

    @property
    def holding(self) -> NDArray[np.int64]:
        """How many documents have it."""

    def shares(self, ids: Sequence[str]) -> NDArray[np.float64]:
        """A row per id: each term's part of its score."""


class VectorSearch(Search, Protocol):
    """One query's vector against one snapshot. A document scores as its best window."""

    def score(self, ids: Sequence[str]) -> dict[str, float]: ...

    def passages(self, ids: Sequence[str]) -> dict[str, tuple[int, int]]:
        """The best window of those documents that have several."""


class Snapshot(Protocol):
    """The store as of one commit. On a server, only each document stays as it was first read."""

    embedder: Mapping[str, Any] | None  # the record of what made its vectors
    dimensions: int | None
    splade: str | None  # the model that made its sparse vectors, if it keeps any
    schema: Schema

    def count(self, filter: Filter | None = None) -> int: ...

    def scan(self, filter: Filter | None = None) -> Iterator[Document]:
        """Documents in the order in which they were written; on a server, in a fixed one."""

    def documents(self, ids: Sequence[str]) -> Mapping[str, Document]: ...

    def embeddings(self, ids: Sequence[str]) -> Mapping[str, Embedding]: ...

    def sparse_vectors(self, ids: Sequence[str]) -> Mapping[str, SparseVector]:
        """Only where there is a `splade`, as is `search_sparse`."""

    def search_sparse(self, vector: SparseVector) -> Search: ...

    def search_terms(
        self, terms: Mapping[str, float], parameters: BM25Parameters
    ) -> TermSearch: ...

    def vocabulary(self) -> Sequence[str]:
        """Every term that a document has, and maybe some that one had."""

    def search_vector(self, vector: Vector) -> VectorSearch: ...


@dataclass(frozen=True)
class Change:
    """Upsert `documents`, and remove the others that `remove` matches. Atomic when embedded."""

    documents: Sequence[Document] = ()
    embeddings: Mapping[str, Embedding] = field(default_factory=dict)  # by id
    remove: Filter | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    check: Callable[[Snapshot], None] | None = None  # may veto, with other writers locked out
    sparse: Mapping[str, SparseVector] = field(default_factory=dict)  # by id


class Store(Protocol):
    schema: Schema
    analyzer: Analyze  # the schema's
    remote: bool

    def settings(self) -> dict[str, Any]:
        """All that commits have set, and "dimensions" once there are vectors."""

    def describe(self) -> dict[str, Any]:
        """What `info` says of the store itself."""

    def require_writable(self) -> None: ...

    def snapshot(self) -> Snapshot: ...

    def commit(self, change: Change) -> int:
        """Durable and searchable on return. Gives the number of documents removed."""

    def reusable(self, documents: Sequence[Document]) -> Mapping[str, Embedding]:
        """By id, the stored embeddings of any documents with the same content."""

    def refresh(self, full: bool) -> int:
        """Redo whatever was derived from the documents and has gone stale; gives how many."""

    def close(self) -> None: ...


class HasStore(Protocol):
    """An index, to the stages below it."""

    @property
    def store(self) -> Store: ...


def retried(work: Callable[[], Result], times: int = 8) -> Result:
    """Start `work` again if the snapshot that it took expires under it."""
    for _ in range(times):
        with suppress(SnapshotExpiredError):
            return work()
    return work()


def require_splade(snapshot: Snapshot, name: str | None) -> None:
    """While an index is empty, another handle may give it a SPLADE model."""
    if snapshot.splade != name:
        raise SettingsError(
            f"The index's SPLADE model is {snapshot.splade}, and this handle's is {name}. "
            "Open it again without splade=."
        )


def new_dimensions(snapshot: Snapshot, embeddings: Mapping[str, Embedding]) -> int | None:
    """The size of these vectors if they are the store's first; later ones must agree with it."""
    sizes = {embedding.vectors.shape[1] for embedding in embeddings.values()}
    if not sizes or sizes == {snapshot.dimensions}:
        return None
    if snapshot.dimensions is None and len(sizes) == 1:
        return int(sizes.pop())
    expected = snapshot.dimensions or sizes.pop()
    raise InputError(
        f"The index's vectors have {expected} dimensions, and these have {max(sizes - {expected})}."
    )
