"""What the legs and the facade need of a store."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.documents import Document
from hybrid_rag.filters import Filter
from hybrid_rag.lexical.formula import BM25Parameters
from hybrid_rag.rankings import Vector
from hybrid_rag.vectors import Embedding

Analyze = Callable[[str], Sequence[str]]


class TermSearch(Protocol):
    """One query's terms against one snapshot. Arrays follow the order of the terms."""

    idf: NDArray[np.float64]  # times how often the term counts
    holding: NDArray[np.int64]  # how many documents have it

    def best(self, filter: Filter | None, depth: int) -> dict[str, float]: ...

    def shares(self, ids: Sequence[str]) -> NDArray[np.float64]:
        """A row per id: each term's part of its score."""


class VectorSearch(Protocol):
    """One query's vector against one snapshot. A document scores as its best window."""

    def best(self, filter: Filter | None, depth: int) -> dict[str, float]: ...

    def score(self, ids: Sequence[str]) -> dict[str, float]: ...

    def passages(self, ids: Sequence[str]) -> dict[str, tuple[int, int]]:
        """The best window of those documents that have several."""


class Snapshot(Protocol):
    """The store as of one commit, whatever is written later."""

    embedder: Mapping[str, Any] | None  # the record of what made its vectors
    dimensions: int | None

    def count(self, filter: Filter | None = None) -> int: ...

    def scan(self, filter: Filter | None = None) -> Iterator[Document]:
        """Documents in the order in which they were written."""

    def documents(self, ids: Sequence[str]) -> Mapping[str, Document]: ...

    def embeddings(self, ids: Sequence[str]) -> Mapping[str, Embedding]: ...

    def search_terms(
        self, terms: Mapping[str, float], parameters: BM25Parameters
    ) -> TermSearch: ...

    def search_vector(self, vector: Vector) -> VectorSearch: ...


@dataclass(frozen=True)
class Change:
    """One atomic write: remove what `remove` matches, apart from `documents`, and upsert those."""

    documents: Sequence[Document] = ()
    embeddings: Mapping[str, Embedding] = field(default_factory=dict)  # by id
    remove: Filter | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    check: Callable[[Snapshot], None] | None = None  # may veto, with other writers locked out


class Store(Protocol):
    analyzer: Analyze

    def snapshot(self) -> Snapshot: ...

    def commit(self, change: Change) -> int:
        """Durable and searchable on return. Gives the number of documents removed."""

    def reusable(self, documents: Sequence[Document]) -> Mapping[str, Embedding]:
        """By id, the stored embeddings of any documents with the same content."""

    def close(self) -> None: ...
