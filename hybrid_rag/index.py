"""The facade: one object that stores documents and searches them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from hybrid_rag import filters, opening, settings
from hybrid_rag.arguments import DEFAULT, strings
from hybrid_rag.copying import copy
from hybrid_rag.documents import Document
from hybrid_rag.errors import InputError, InputTypeError, StorageError
from hybrid_rag.explaining import explain
from hybrid_rag.filters import FilterLike
from hybrid_rag.lexical.formula import BM25Parameters
from hybrid_rag.models.splade import Splade
from hybrid_rag.models.vectorizer import Vectorizer
from hybrid_rag.pipelines import Pipelines
from hybrid_rag.rankings import Ranking, Request
from hybrid_rag.reembedding import reembed
from hybrid_rag.results import Hits
from hybrid_rag.retrievers.bm25 import BM25
from hybrid_rag.retrievers.dense import Dense
from hybrid_rag.retrievers.one_trip import OneTrip
from hybrid_rag.retrievers.splade import LearnedSparse
from hybrid_rag.stages import Searchable, Stage
from hybrid_rag.stores.contract import Analyze, Change, retried
from hybrid_rag.stores.embedded.store import EmbeddedStore
from hybrid_rag.stores.vector_index import VectorIndex
from hybrid_rag.writing import Writer, as_documents, streamed


class HybridIndex(Searchable):
    """Documents, searchable by keywords and by meaning.

    Opens or creates the folder `path`; without one, the index lasts as long as the object.
    Settings are stored, so `HybridIndex(path)` reopens it as it was built. `embedder` is a model's
    name or folder, an `Embedder`, any object with `embed_documents` and `embed_query`, or None for
    BM25 alone. `fields` gives the weights of metadata keys to search besides the title and text.
    `splade` is a sparse model, for a third leg that is fixed once the index has documents.
    Models load when first needed. Threads and processes may share an index.
    """

    def __init__(
        self,
        path: str | PathLike[str] | None = None,
        *,
        embedder: Any = DEFAULT,
        analyzer: Analyze | None = None,
        fields: Mapping[str, float] | None = None,
        splade: str | Path | Splade | None = None,
        k1: float | None = None,
        b: float | None = None,
        title_weight: float | None = None,
        vector_index: VectorIndex | None = None,
        read_only: bool = False,
    ) -> None:
        self.path = None if path is None else _folder(path)
        bm25 = {"k1": k1, "b": b, "title_weight": title_weight}
        given = settings.given(
            embedder,
            analyzer=analyzer,
            fields=fields,
            splade=splade,
            vector_index=vector_index,
            **bm25,
        )
        self._take(opening.embedded(self.path, read_only, given))

    @classmethod
    def from_qdrant(
        cls,
        client_or_url: Any,
        collection: str,
        *,
        embedder: Any = DEFAULT,
        analyzer: Analyze | None = None,
        fields: Mapping[str, float] | None = None,
        splade: str | Path | Splade | None = None,
        k1: float | None = None,
        b: float | None = None,
        title_weight: float | None = None,
        vector_index: VectorIndex | None = None,
        read_only: bool = False,
        adopt: bool = False,
        reanalyze: bool = False,
        **options: Any,
    ) -> Self:
        """The same index, kept in a Qdrant collection, which is made if it is not there.

        `adopt` adds keyword search to a collection of LangChain's or LlamaIndex's, whose
        `embedder` you name. `reanalyze` lets `analyzer` and `fields` replace the stored ones.
        `options` are `api_key`, `prefer_grpc`, `timeout` and `retries`; `vector_name` to adopt;
        and `on_disk` and the arguments of Qdrant's `create_collection`. Those last, like
        `vector_index`, count only when the collection is made.
        """
        self = cls.__new__(cls)
        self.path = None
        bm25 = {"k1": k1, "b": b, "title_weight": title_weight}
        given = settings.given(embedder, analyzer=analyzer, fields=fields, splade=splade, **bm25)
        options |= {"vector_index": vector_index, "adopt": adopt, "reanalyze": reanalyze}
        self._take(opening.on_qdrant(client_or_url, collection, read_only, given, **options))
        return self

    def _take(self, opened: opening.Opened) -> None:
        self._opened, self.store, chosen = opened, opened.store, opened.settings
        self._assemble(chosen.vectorizer, chosen.parameters, chosen.defaults)

    def _assemble(
        self, vectorizer: Vectorizer | None, parameters: BM25Parameters, defaults: Mapping[str, Any]
    ) -> None:
        self._vectorizer = vectorizer
        self.bm25 = BM25(self.store, parameters)
        self.dense = Dense(self.store, vectorizer)
        self.splade = LearnedSparse(self.store, self._opened.settings.splade)
        durable = self.store.remote or self.path is not None
        self._writer = Writer(self.store, vectorizer, durable, self.splade.model)
        self._pipelines = Pipelines(self.bm25, self.dense, defaults)

    @property
    def analyzer(self) -> Analyze:
        return self.store.analyzer

    @property
    def embedder(self) -> Any:
        """The embedder, loaded now if it was not yet; None for BM25 alone."""
        return self._vectorizer and self._vectorizer.model

    def add(self, documents: Iterable[Document | str], *, vectors: Any = None) -> list[str]:
        """Upsert by id, and return the ids. Durable and searchable on return.

        Text that the index has a vector for is not embedded again. `vectors`, one for each
        document, are stored in place of the embedder's. On Qdrant, an iterator is streamed.
        """
        if self.store.remote and vectors is None and isinstance(documents, Iterator | HybridIndex):
            return [id for part in streamed(documents) for id in self._write(part, None, None)]
        return self._write(as_documents(documents), vectors, None)

    def replace(
        self, source: str, documents: Iterable[Document | str], *, vectors: Any = None
    ) -> list[str]:
        """Make these the only documents of `source`: in one commit, or on Qdrant in two."""
        [source] = strings([source], "source")
        return self._write(
            as_documents(documents, source), vectors, filters.parse({"$source": source})
        )

    def _write(
        self, documents: list[Document], vectors: Any, remove: filters.Filter | None
    ) -> list[str]:
        self.store.require_writable()
        self._writer.write(documents, vectors, remove)
        self._save_caches()
        return [document.id for document in documents]

    def _save_caches(self) -> None:
        if isinstance(self.store, EmbeddedStore):
            self.store.save_caches(0.2)

    def delete(
        self,
        ids: Iterable[str] | None = None,
        *,
        source: str | None = None,
        filter: FilterLike = None,
    ) -> int:
        """Delete the documents that meet all that is named, and return how many there were."""
        remove = filters.parse(
            None if ids is None else {"$id": {"$in": strings(ids, "ids")}},
            None if source is None else {"$source": strings([source], "source")[0]},
            filter,
        )
        if remove is None or (filter is not None and filters.parse(filter) is None):
            raise InputError(
                "delete needs ids, a source or a filter that is not empty; clear() deletes all."
            )
        return self.store.commit(Change(remove=remove))

    def clear(self) -> int:
        """Delete every document, and return how many there were."""
        return self.store.commit(Change(remove=filters.And(())))

    def get(self, ids: Iterable[str]) -> list[Document]:
        """The documents with these ids, in that order. Unknown ids are left out."""
        wanted = strings(ids, "ids")
        found = retried(lambda: self.store.snapshot().documents(wanted))
        return [found[id] for id in wanted if id in found]

    def get_vectors(self, ids: Iterable[str]) -> dict[str, Any]:
        """By id, an array with a unit vector for each of the document's windows."""
        wanted = strings(ids, "ids")
        found = self.store.snapshot().embeddings(wanted)
        return {id: each.vectors for id, each in found.items()}

    def documents(self, filter: FilterLike = None) -> Iterator[Document]:
        """The documents that pass the filter; when embedded, in the order of their writing."""
        return self.store.snapshot().scan(filters.parse(filter))

    def count(self, filter: FilterLike = None) -> int:
        return self.store.snapshot().count(filters.parse(filter))

    def search_batch(
        self,
        queries: Iterable[str],
        k: int = 10,
        *,
        filter: FilterLike = None,
        mode: str = "hybrid",
        fusion: Any = None,
        rerank: Any = False,
        candidates: int | None = None,
        vectors: Any = None,
    ) -> list[Hits]:
        """The best k hits for each query. `search` takes the same options.

        `mode` is "hybrid", "bm25" or "dense". `fusion` is "auto", "rrf", "linear" or a stage;
        left out, it is "auto" unless `configure` has set another.
        `rerank` is True, a model's name, an object with `score(pairs)`, or a stage.
        `candidates` is how many documents each leg returns.
        """
        chain = self._chain(mode, fusion, rerank, has_vector=vectors is not None)
        return chain.search_batch(queries, k, filter=filter, candidates=candidates, vectors=vectors)

    def explain(
        self,
        query: str,
        id: str,
        k: int = 10,
        *,
        mode: str = "hybrid",
        fusion: Any = None,
        rerank: Any = False,
        **options: Any,
    ) -> Any:
        """Why this document is, or is not, among the hits of `search` with the same arguments."""
        chain = self._chain(mode, fusion, rerank, has_vector=options.get("vector") is not None)
        return explain(self.store, chain, query, id, k, **options)

    def pipeline(
        self, *, mode: str = "hybrid", fusion: Any = None, rerank: Any = False
    ) -> Stage[Request, Ranking]:
        """The chain of stages that `search` runs with these options, to extend with `>>`."""
        return self._chain(mode, fusion, rerank, has_vector=False)

    def _chain(
        self, mode: str, fusion: Any, rerank: Any, *, has_vector: bool
    ) -> Stage[Request, Ranking]:
        chain = self._pipelines.build(mode, fusion, rerank, has_vector=has_vector)
        if self.store.remote and mode == "hybrid" and (has_vector or self._vectorizer):
            return OneTrip(self.bm25, self.dense) >> chain
        return chain

    def configure(
        self, *, fusion: Any = None, rerank_blend: float | None = None, **bm25: float
    ) -> None:
        """Change and store the defaults: `k1`, `b`, `title_weight`, the fusion, the rerank blend.

        Nothing is indexed again. Other open handles keep theirs until they are reopened.
        """
        if unknown := bm25.keys() - vars(self.bm25.parameters).keys():
            raise InputError(f"configure has no setting {min(unknown)!r}.")
        leg = BM25(self.store, replace(self.bm25.parameters, **bm25))
        pipelines = self._pipelines.changed(leg, fusion, rerank_blend)
        self.store.commit(
            Change(settings={"bm25": vars(leg.parameters), "defaults": pipelines.defaults})
        )
        self.bm25, self._pipelines = leg, pipelines

    def info(self) -> dict[str, Any]:
        """The index's size and settings, as JSON. It loads no model."""
        snapshot = self.store.snapshot()
        arguments = self.store.settings().get("analyzer", {}).get("arguments") or {}
        return {
            "path": self.path and str(self.path),
            **self.store.describe(),
            "documents": snapshot.count(),
            "embedder": snapshot.embedder and snapshot.embedder["name"],
            "dimensions": snapshot.dimensions,
            **({"splade": snapshot.splade} if snapshot.splade else {}),
            "language": arguments.get("language"),
            "fields": dict(self.store.schema.fields),
            **vars(self.bm25.parameters),
            **self._pipelines.defaults,
        }

    def copy_to(self, target: "HybridIndex") -> int:
        """Upsert every document into `target` with its vectors, and return how many there were.

        An empty target takes this index's settings, apart from those that it was opened with.
        After an interruption, call it again: what has arrived is not written twice.
        """
        if not isinstance(target, HybridIndex):
            raise InputTypeError(f"target must be a HybridIndex, not a {type(target).__name__}.")
        ours = self.store.settings() | {"embedder": self._embedder_record()}
        if not (target.store.snapshot().dimensions or len(target)):
            target._take(target._opened.inheriting(ours, self._opened.given))
        copied = copy(self.store, ours["embedder"], target._writer)
        target._save_caches()
        return copied

    def _embedder_record(self) -> Mapping[str, Any] | None:
        """With the probe, which an index that cannot be reopened has had no need to store."""
        snapshot, vectorizer = self.store.snapshot(), self._vectorizer
        if not self._writer.durable and vectorizer and vectorizer.loaded and snapshot.dimensions:
            return vectorizer.probed_record()
        return snapshot.embedder

    def reembed(self, embedder: Any) -> int:
        """Change to this embedder, and return how many documents got new vectors.

        Searches and writes go on with the old one until all are done. After an interruption,
        call it again: what was embedded is kept.
        """
        store = self._embedded("reembed", "copy into a new collection with new.add(old)")
        if embedder is None:
            raise InputError("reembed needs an embedder; for keywords alone, pass mode='bm25'.")
        new, old = Vectorizer(embedder, None), self._vectorizer
        if old is not None:  # for the searches that are under way, and chains made earlier
            old.successor = new
        switched = reembed(store, self._embedder_record(), new)
        self._opened = replace(self._opened, given={**self._opened.given, "embedder": embedder})
        self._assemble(new, self.bm25.parameters, self._pipelines.defaults)
        self._save_caches()
        return switched

    def refresh(self, *, full: bool = False) -> int:
        """On Qdrant, update the stored BM25 weights while searches go on; return how many changed.

        It also indexes what a framework has added to an adopted collection. `full` redoes every
        point. An embedded index is never stale: there it waits for the vector index to be built.
        """
        return self.store.refresh(full)

    def backup(self, path: str | PathLike[str]) -> None:
        """Write a consistent copy to a folder, replacing any index there."""
        store = self._embedded("backup", "use Qdrant's snapshots, or copy_to(HybridIndex(path))")
        if (record := self._embedder_record()) != store.snapshot().embedder:
            store.commit(Change(settings={"embedder": record}))
        store.backup(_folder(path))

    def compact(self) -> None:
        """Give back the space of deleted and replaced documents, and erase their text from disk."""
        self._embedded("compact", "Qdrant's optimizer reclaims space by itself").compact()

    def _embedded(self, method: str, instead: str) -> EmbeddedStore:
        if not isinstance(self.store, EmbeddedStore):
            raise StorageError(f"{method} is for an embedded index; on a server, {instead}.")
        return self.store

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self.count()

    def __bool__(self) -> bool:
        return True  # also when empty, so that `index or HybridIndex()` keeps it

    def __iter__(self) -> Iterator[Document]:
        return self.documents()

    def __contains__(self, id: object) -> bool:
        name = id.id if isinstance(id, Document) else id
        return isinstance(name, str) and bool(self.count({"$id": name}))

    def __repr__(self) -> str:
        if self.store.remote:
            return f"HybridIndex.from_qdrant(..., {self.store.describe()['collection']!r})"
        return f"HybridIndex({str(self.path)!r})" if self.path else "HybridIndex()"


def _folder(path: object) -> Path:
    if not isinstance(path, str | PathLike):
        raise InputTypeError(
            f"path must be a folder, not a {type(path).__name__}; documents go to add()."
        )
    return Path(path).expanduser().absolute()
