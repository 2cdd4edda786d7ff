"""The embedded store as of one commit: a set of live rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import neg
from typing import Any

import numpy as np

from hybrid_rag import filters
from hybrid_rag.analysis.schema import Mention, Schema, bare
from hybrid_rag.documents import Document
from hybrid_rag.errors import InputError, SnapshotExpiredError
from hybrid_rag.filters import Condition, Filter
from hybrid_rag.lexical.formula import BM25Parameters
from hybrid_rag.lexical.postings import Postings
from hybrid_rag.lexical.scoring import Scorer
from hybrid_rag.lexical.segment import Mask
from hybrid_rag.rankings import Vector
from hybrid_rag.stores.embedded import records
from hybrid_rag.stores.embedded.catalog import Catalog
from hybrid_rag.stores.embedded.columns import Column
from hybrid_rag.stores.embedded.database import Commit, Database
from hybrid_rag.stores.embedded.nearest.shards import Shards
from hybrid_rag.stores.embedded.searches import Neighbours, Products, Terms
from hybrid_rag.stores.embedded.sparse import SparsePostings
from hybrid_rag.stores.vector_index import VectorIndex
from hybrid_rag.threads import Lock
from hybrid_rag.vectors import Embedding, SparseVector

MAX_COLUMNS = 64
MAX_MASKS = 32
SETTINGS = ("embedder", "dimensions", "vector_index", "splade")  # those that a snapshot holds


@dataclass
class Shared:
    """What all of a store's snapshots use. Each part is filled when first needed."""

    database: Database
    schema: Schema
    catalog: Catalog = field(default_factory=Catalog)
    columns: dict[str, Column] = field(default_factory=dict)
    column_lock: Lock = field(default_factory=Lock)

    def __post_init__(self) -> None:
        self.shards = Shards(self.database)
        self.sparse = SparsePostings(self.database)


class EmbeddedSnapshot:
    def __init__(
        self, shared: Shared, commit: Commit, postings: Postings, settings: Mapping[str, Any]
    ) -> None:
        self.commit, self.postings, self.live = commit, postings, postings.live
        self.embedder: Mapping[str, Any] | None = settings.get("embedder")
        self.dimensions: int | None = settings.get("dimensions")
        self.splade: str | None = settings.get("splade")
        self.vector_index = VectorIndex(**settings.get("vector_index", {}))
        self._shared, self._database, self.schema = shared, shared.database, shared.schema
        self._masks: dict[Filter, Mask] = {}
        self._vocabulary: list[str] | None = None

    def count(self, filter: Filter | None = None) -> int:
        if filter is None:
            return self.postings.documents
        return int(np.count_nonzero(self.mask(filter)))

    def scan(self, filter: Filter | None = None) -> Iterator[Document]:
        return (document for _, document in self._read(np.flatnonzero(self.mask(filter)).tolist()))

    def documents(self, ids: Sequence[str]) -> dict[str, Document]:
        return {document.id: document for _, document in self._read(self.present(ids))}

    def embeddings(self, ids: Sequence[str]) -> dict[str, Embedding]:
        names = self._shared.catalog.ids
        return {names[row]: each for row, each in self._database.embeddings(self.present(ids))}

    def sparse_vectors(self, ids: Sequence[str]) -> dict[str, SparseVector]:
        names = self._shared.catalog.ids
        return {names[row]: each for row, each in self._database.sparse_vectors(self.present(ids))}

    def search_sparse(self, vector: SparseVector) -> Products:
        return Products(self, self._shared.sparse, vector)

    def search_terms(self, terms: Mapping[str, float], parameters: BM25Parameters) -> Terms:
        columns, scopes = self.schema.weights(parameters.title_weight), self.schema.scopes(terms)
        words, times = [*map(bare, terms)] if scopes else [*terms], [*terms.values()]
        return Terms(self, Scorer(self.postings, words, times, parameters, columns, scopes))

    def vocabulary(self) -> list[str]:
        if self._vocabulary is None:
            self._vocabulary = list(self.postings.vocabulary)
        return self._vocabulary

    def search_vector(self, vector: Vector) -> Neighbours:
        if self.dimensions not in (None, len(vector)):
            raise InputError(
                f"The query's vector has {len(vector)} dimensions, "
                f"and the index's have {self.dimensions}."
            )
        return Neighbours(self, self._shared.shards.loaded(self), vector.tolist())

    def rows(self, ids: Sequence[str]) -> list[int]:
        """Each id's row, or -1."""
        return self._shared.catalog.rows(ids, self.live)

    def present(self, ids: Sequence[str]) -> list[int]:
        return [row for row in dict.fromkeys(self.rows(ids)) if row >= 0]

    def top(self, rows: Iterable[int], scores: Iterable[float], depth: int) -> dict[str, float]:
        """The best rows by id. Ties at the cut go by id too."""
        ids = map(self._shared.catalog.ids.__getitem__, rows)
        order = sorted(zip(map(neg, scores), ids, strict=True))
        return {id: -negated for negated, id in order[:depth]}

    def mask(self, filter: Filter | None) -> Mask:
        """The live rows that pass. Both legs obey this one mask."""
        if filter is None:
            return self.live
        mask = self._masks.get(filter)
        if mask is None:
            if len(self._masks) >= MAX_MASKS:
                self._masks = {}
            passing = filters.evaluate(filter, self._test, np.ones_like(self.live))
            mask = self._masks[filter] = passing & self.live
        return mask

    def _test(self, condition: Condition) -> Mask:
        if isinstance(condition, Mention):
            return self._mentioning(condition)
        size = len(self.live)
        if (
            condition.key in filters.FIELDS
            and condition.operator == "$in"
            and None not in condition.wanted
        ):
            names = [name for name in condition.wanted if isinstance(name, str)]
            if condition.key == "$id":
                rows = self.present(names)
            else:
                of_source = self._shared.catalog.rows_of_source
                rows = [row for name in names for row in of_source(name) if row < size]
            mask = np.zeros(size, np.bool_)
            mask[rows] = True
            return mask
        with self._shared.column_lock:
            return self._column(condition.key).mask(condition, size)

    def _mentioning(self, mention: Mention) -> Mask:
        """The postings choose the rows, and only for a phrase are those read."""
        schema, column = self.schema, self.schema.column(mention.key)
        terms, atoms = schema.pattern(mention)
        mask = self.live & bool(terms or atoms)
        for term in terms:
            mask &= self.postings.holders([term], column)
        if mention.edits:
            near = schema.spellings(mention, self.vocabulary())
            mask |= self.live & self.postings.holders(near, column)
        for row, document in self._read(np.flatnonzero(mask).tolist() if atoms else []):
            mask[row] = schema.has_phrase(mention, document)
        return mask

    def _column(self, key: str) -> Column:
        columns = self._shared.columns
        column = columns.pop(key) if key in columns else Column(key)
        missing = list(range(len(column), len(self.live)))
        for row, record in self._database.read("documents", missing):
            column.append(row, records.unpack_document(record))
        column.pad(len(self.live))
        columns[key] = column  # only now: a read that failed has left gaps where rows were lost
        if len(columns) > MAX_COLUMNS:
            del columns[next(iter(columns))]
        return column

    def _read(self, rows: Sequence[int]) -> Iterator[tuple[int, Document]]:
        return read_documents(self._shared, rows)


def read_documents(shared: Shared, rows: Sequence[int]) -> Iterator[tuple[int, Document]]:
    found = 0
    for row, record in shared.database.read("documents", rows):
        document = records.unpack_document(record)
        if document.id != shared.catalog.ids[row]:
            raise records.damaged(f"row {row} has two ids")
        found += 1
        yield row, document
    if found < len(rows):
        raise SnapshotExpiredError(
            "Rows went missing during a read: the index was compacted meanwhile, or is damaged."
        )
