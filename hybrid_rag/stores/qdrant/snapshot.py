"""Reads. A server keeps no old versions, so a snapshot remembers each point as it first saw it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

from hybrid_rag.analysis.schema import Schema
from hybrid_rag.documents import Document
from hybrid_rag.filters import Filter, matches
from hybrid_rag.lexical.formula import BM25Parameters
from hybrid_rag.rankings import Vector
from hybrid_rag.stores.qdrant.collection import Collection, State
from hybrid_rag.stores.qdrant.filtering import no_vocabulary
from hybrid_rag.stores.qdrant.reader import Reader
from hybrid_rag.stores.qdrant.searches import Neighbours, Products, Terms
from hybrid_rag.stores.qdrant.selections import Selection, all_of, negated
from hybrid_rag.vectors import Embedding, SparseVector


class QdrantSnapshot:
    def __init__(self, collection: Collection, state: State, schema: Schema) -> None:
        self.embedder: Mapping[str, Any] | None = state.settings.get("embedder")
        self.dimensions: int | None = state.settings.get("dimensions")
        self.splade: str | None = state.settings.get("splade")
        self._collection, self._state, self.schema = collection, state, schema
        self._reader = Reader(collection, state, schema)
        self._searched = False

    def count(self, filter: Filter | None = None) -> int:
        if filter is None and self._searched:  # the N of its statistics, at no cost
            return self._reader.size
        surely, doubtful = self.split(filter)
        return self._collection.count(surely) + sum(map(len, self.passing(filter, doubtful)))

    def scan(self, filter: Filter | None = None) -> Iterator[Document]:
        _, maybe = self._reader.translator.bounds(filter)
        return (document for page in self.passing(filter, maybe) for document in page)

    def split(self, filter: Filter | None) -> tuple[Selection, Selection]:
        """The points that surely pass, and those that only the client can judge."""
        surely, maybe = self._reader.translator.bounds(filter)
        return surely, surely != maybe and all_of(maybe, negated(surely))

    def passing(self, filter: Filter | None, selection: Selection) -> Iterator[list[Document]]:
        layout = self._state.layout
        for page in self._collection.pages(selection, layout.payload):
            yield [each for each in map(layout.document, page) if matches(filter, each, [self])]

    def documents(self, ids: Sequence[str]) -> dict[str, Document]:
        return self._reader.documents(ids)

    def embeddings(self, ids: Sequence[str]) -> dict[str, Embedding]:
        return self._reader.embeddings(ids)

    def sparse_vectors(self, ids: Sequence[str]) -> dict[str, SparseVector]:
        return self._reader.sparse_vectors(ids)

    def search_sparse(self, vector: SparseVector) -> Products:
        return Products(self._reader, vector)

    def search_terms(self, terms: Mapping[str, float], parameters: BM25Parameters) -> Terms:
        self._searched = True
        return Terms(self._reader, terms, parameters)

    def vocabulary(self) -> NoReturn:
        no_vocabulary()

    def search_vector(self, vector: Vector) -> Neighbours:
        return Neighbours(self._reader, vector)
