"""The facade: one object that stores documents and searches them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from hybrid_rag import filters, settings
from hybrid_rag.arguments import DEFAULT, strings
from hybrid_rag.documents import Document
from hybrid_rag.errors import InputError, InputTypeError, SettingsError
from hybrid_rag.filters import FilterLike
from hybrid_rag.pipelines import Pipelines
from hybrid_rag.rankings import Hit, Ranking, Request
from hybrid_rag.retrievers.bm25 import BM25
from hybrid_rag.retrievers.dense import Dense
from hybrid_rag.stages import Searchable, Stage
from hybrid_rag.stores.contract import Analyze, Change
from hybrid_rag.stores.embedded.database import FORMAT_VERSION, Database
from hybrid_rag.stores.embedded.store import EmbeddedStore
from hybrid_rag.writing import Writer, as_documents


class HybridIndex(Searchable):
    """Documents, searchable by keywords and by meaning.

    Opens or creates the folder `path`; without one, the index lasts as long as the object.
    Settings are stored, so `HybridIndex(path)` reopens it as it was built. `embedder` is a model's
    name or folder, an `Embedder`, any object with `embed_documents` and `embed_query`, or None for
    BM25 alone. Models load when first needed. Threads and processes may share an index.
    """

    def __init__(
        self,
        path: str | PathLike[str] | None = None,
        *,
        embedder: Any = DEFAULT,
        analyzer: Analyze | None = None,
        k1: float | None = None,
        b: float | None = None,
        title_weight: float | None = None,
        read_only: bool = False,
    ) -> None:
        if not isinstance(path, str | PathLike | None):
            raise InputTypeError(
                f"path must be a folder, not a {type(path).__name__}; documents go to add()."
            )
        self.path = None if path is None else Path(path).expanduser().absolute()
        database = Database(self.path, read_only)
        try:
            stored = database.settings()
            chosen = settings.resolve(
                stored, embedder, analyzer, k1=k1, b=b, title_weight=title_weight
            )
            self.store = EmbeddedStore(database, chosen.analyzer, chosen.fingerprint)
            self._vectorizer = chosen.vectorizer
            if (
                self._vectorizer
                and not stored.get("embedder")
                and "dimensions" not in stored
                and len(self)
            ):
                raise SettingsError(
                    f"The index was built with embedder=None, so {self._vectorizer.record['name']} "
                    "has no vectors to search. Copy it into a new one: new.add(old)."
                )
            if chosen.changes and not read_only:
                self.store.commit(Change(settings=chosen.changes))
        except BaseException:
            database.close()
            raise
        self.bm25 = BM25(self.store, chosen.parameters)
        self.dense = Dense(self.store, self._vectorizer)
        self._writer = Writer(self.store, self._vectorizer, durable=self.path is not None)
        self._pipelines = Pipelines(self.bm25, self.dense, stored.get("defaults", {}))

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
        document, are stored in place of the embedder's.
        """
        return self._write(as_documents(documents), vectors, None)

    def replace(
        self, source: str, documents: Iterable[Document | str], *, vectors: Any = None
    ) -> list[str]:
        """Make these the only documents of `source`, in one commit."""
        [source] = strings([source], "source")
        return self._write(
            as_documents(documents, source), vectors, filters.parse({"$source": source})
        )

    def _write(
        self, documents: list[Document], vectors: Any, remove: filters.Filter | None
    ) -> list[str]:
        self.store.require_writable()
        self._writer.write(documents, vectors, remove)
        self.store.save_caches(0.2)
        return [document.id for document in documents]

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
        found = self.store.snapshot().documents(wanted)
        return [found[id] for id in wanted if id in found]

    def get_vectors(self, ids: Iterable[str]) -> dict[str, Any]:
        """By id, an array with a unit vector for each of the document's windows."""
        return {
            id: each.vectors
            for id, each in self.store.snapshot().embeddings(strings(ids, "ids")).items()
        }

    def documents(self, filter: FilterLike = None) -> Iterator[Document]:
        """The documents that pass the filter, in the order in which they were written."""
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
    ) -> list[list[Hit]]:
        """The best k hits for each query. `search` takes the same options.

        `mode` is "hybrid", "bm25" or "dense". `fusion` is "auto", "rrf", "linear" or a stage;
        left out, it is "auto" unless `configure` has set another.
        `rerank` is True, a model's name, an object with `score(pairs)`, or a stage.
        `candidates` is how many documents each leg returns.
        """
        chain = self._pipelines.build(mode, fusion, rerank, has_vector=vectors is not None)
        return chain.search_batch(queries, k, filter=filter, candidates=candidates, vectors=vectors)

    def pipeline(
        self, *, mode: str = "hybrid", fusion: Any = None, rerank: Any = False
    ) -> Stage[Request, Ranking]:
        """The chain of stages that `search` runs with these options, to extend with `>>`."""
        return self._pipelines.build(mode, fusion, rerank, has_vector=False)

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
        snapshot, analyzer = self.store.snapshot(), self.store.database.settings("analyzer")
        arguments = analyzer["analyzer"]["arguments"] or {}
        return {
            "path": self.path and str(self.path),
            "format_version": FORMAT_VERSION,
            "documents": snapshot.count(),
            "embedder": snapshot.embedder and snapshot.embedder["name"],
            "dimensions": snapshot.dimensions,
            "language": arguments.get("language"),
            **vars(self.bm25.parameters),
            **self._pipelines.defaults,
        }

    def backup(self, path: str | PathLike[str]) -> None:
        """Write a consistent copy to a folder, replacing any index there."""
        snapshot, vectorizer = self.store.snapshot(), self._vectorizer
        if self.path is None and vectorizer and vectorizer.loaded and snapshot.dimensions:
            self.store.commit(Change(settings={"embedder": vectorizer.probed_record()}))
        self.store.backup(Path(path).expanduser().absolute())

    def compact(self) -> None:
        """Give back the space of deleted and replaced documents, and erase their text from disk."""
        self.store.compact()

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
        return bool(self.count({"$id": id.id if isinstance(id, Document) else id}))

    def __repr__(self) -> str:
        return f"HybridIndex({str(self.path)!r})" if self.path else "HybridIndex()"
