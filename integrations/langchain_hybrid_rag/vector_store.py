"""An index as LangChain's vector store."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, Self

from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.runnables.config import run_in_executor
from langchain_core.vectorstores import VectorStore, VectorStoreRetriever

from hybrid_rag import MMR, Hit, Query
from hybrid_rag.adapting.engines import as_index, refuse_unknown, search
from hybrid_rag.arguments import DEFAULT, listed, whole_number
from langchain_hybrid_rag import filters
from langchain_hybrid_rag.documents import checked, from_core, from_hit, from_texts, to_core
from langchain_hybrid_rag.embeddings import IndexEmbeddings
from langchain_hybrid_rag.options import SEARCH_OPTIONS, chosen, open_index
from langchain_hybrid_rag.relevance import relevances
from langchain_hybrid_rag.store_retriever import StoreRetriever

_PER_CALL = ("filter", "and_filter", *SEARCH_OPTIONS, "score_threshold", "offset", "verbose")


class HybridVectorStore(VectorStore):
    """Keeps documents in `index`, or in one that the settings open, and searches in hybrid mode.

    `embedding` is any LangChain `Embeddings`, or what `HybridIndex` takes as its embedder.
    `mode`, `fusion`, `rerank` and `candidates` are those of `HybridIndex.search`, and a search may
    pass them too, with a `filter`. A blank query lists the documents that pass the filter.
    """

    def __init__(self, embedding: Any = DEFAULT, *, index: Any = None, **settings: Any) -> None:
        if (mode := settings.pop("retrieval_mode", None)) is not None:  # QdrantVectorStore's
            mode = getattr(mode, "value", mode)
            settings.setdefault("mode", "bm25" if mode == "sparse" else mode)
        self.options = {name: settings.pop(name) for name in SEARCH_OPTIONS if name in settings}
        if embedding is not DEFAULT:
            settings["embedding"] = embedding
        self.index = as_index(open_index(index, settings))
        search(self.index, [], 0, **self.options)  # a bad option fails before anything is indexed
        if not isinstance(embedding, Embeddings):
            embedding = IndexEmbeddings(self.index) if self.index.info()["embedder"] else None
        self._embeddings: Embeddings | None = embedding

    @classmethod
    def from_documents(
        cls, documents: Iterable[Document], embedding: Any = DEFAULT, **settings: Any
    ) -> Self:
        documents = checked(documents, settings.pop("ids", None))
        settings.pop("batch_size", None)
        store = cls(embedding, **settings)
        store.add_documents(documents)
        return store

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str],
        embedding: Any = DEFAULT,
        metadatas: list[dict[str, Any]] | None = None,
        ids: Iterable[Any] | None = None,
        **settings: Any,
    ) -> Self:
        return cls.from_documents(from_texts(texts, metadatas), embedding, ids=ids, **settings)

    @classmethod
    def from_existing_collection(
        cls, collection_name: str, embedding: Any = DEFAULT, **settings: Any
    ) -> Self:
        """Ours; or with `adopt=True`, one that a `QdrantVectorStore` wrote."""
        return cls(embedding, collection_name=collection_name, **settings)

    @classmethod
    async def afrom_documents(cls, *args: Any, **settings: Any) -> Self:
        return await run_in_executor(None, cls.from_documents, *args, **settings)

    @classmethod
    async def afrom_texts(cls, *args: Any, **settings: Any) -> Self:
        return await run_in_executor(None, cls.from_texts, *args, **settings)

    @property
    def embeddings(self) -> Embeddings | None:
        return self._embeddings

    def add_documents(self, documents: Iterable[Document], **options: Any) -> list[str]:
        """Upsert by id. `batch_size` is accepted, but the index makes its own batches."""
        refuse_unknown(options, ("ids", "batch_size"), "add_documents")
        return self.index.add([to_core(each) for each in checked(documents, options.get("ids"))])

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        ids: Iterable[Any] | None = None,
        **options: Any,
    ) -> list[str]:
        return self.add_documents(from_texts(texts, metadatas), ids=ids, **options)

    def delete(self, ids: Iterable[Any] | None = None, **options: Any) -> bool:
        """Delete what meets `ids` and `filter`. Naming neither is an error."""
        refuse_unknown(options, ("filter",), "delete")
        self.index.delete(filter=filters.to_delete(ids, options.get("filter")))
        return True

    def get_by_ids(self, ids: Sequence[Any], /) -> list[Document]:
        return list(map(from_core, self.index.get(map(str, listed(ids, "ids")))))

    def as_retriever(self, **arguments: Any) -> VectorStoreRetriever:
        tags = arguments.pop("tags", None) or self._get_retriever_tags()
        return StoreRetriever(vectorstore=self, tags=tags, **arguments)

    def similarity_search(
        self, query: str, k: int = 4, filter: Any = None, **options: Any
    ) -> list[Document]:
        return list(map(from_hit, self._search(query, k, {**options, "filter": filter})))

    def similarity_search_with_score(
        self, query: str, k: int = 4, filter: Any = None, **options: Any
    ) -> list[tuple[Document, float]]:
        """The scores of `HybridIndex.search`: higher is better."""
        hits = self._search(query, k, {**options, "filter": filter})
        return [(from_hit(hit), hit.score) for hit in hits]

    def _similarity_search_with_relevance_scores(
        self, query: str, k: int = 4, **options: Any
    ) -> list[tuple[Document, float]]:
        hits = self._search(query, k, options)
        return list(zip(map(from_hit, hits), relevances(hits), strict=True))

    async def _asimilarity_search_with_relevance_scores(
        self, query: str, k: int = 4, **options: Any
    ) -> list[tuple[Document, float]]:
        scored = self._similarity_search_with_relevance_scores
        return await run_in_executor(None, scored, query, k, **options)

    def similarity_search_by_vector(
        self, embedding: Sequence[float], k: int = 4, **options: Any
    ) -> list[Document]:
        return list(map(from_hit, self._search("", k, options, embedding)))

    def similarity_search_with_score_by_vector(
        self, embedding: Sequence[float], k: int = 4, **options: Any
    ) -> list[tuple[Document, float]]:
        return [(from_hit(hit), hit.score) for hit in self._search("", k, options, embedding)]

    def max_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **options: Any
    ) -> list[Document]:
        """A `lambda_mult` of 1 keeps the order, and 0 seeks only variety."""
        mmr = MMR(lambda_mult, max(fetch_k, k))
        return list(map(from_hit, self._search(query, k, options, mmr=mmr)))

    def max_marginal_relevance_search_by_vector(
        self,
        embedding: Sequence[float],
        k: int = 4,
        fetch_k: int = 20,
        lambda_mult: float = 0.5,
        **options: Any,
    ) -> list[Document]:
        mmr = MMR(lambda_mult, max(fetch_k, k))
        return list(map(from_hit, self._search("", k, options, embedding, mmr)))

    def _search(
        self, query: str, k: int, call: dict[str, Any], vector: Any = None, mmr: MMR | None = None
    ) -> list[Hit]:
        refuse_unknown(call, _PER_CALL, "A search")
        offset = whole_number(call.get("offset") or 0, "offset", 0)
        end = offset + whole_number(k, "k", 0)
        filter = filters.parse(call.get("filter"), call.get("and_filter"))
        if vector is None and _is_blank(query):
            return [Hit(d, 0.0, {}) for d in islice(self.index.documents(filter), offset, end)]
        options = chosen(self.options, call)
        common = {"filter": filter, "candidates": options.pop("candidates", None)}
        if vector is not None:
            options, common["vectors"] = {"mode": "dense"}, [vector]
        chain, count = self.index.pipeline(**options), end
        if mmr is not None:
            chain, count = chain >> mmr, mmr.depth
        [hits] = search(chain, [query], count, **common)
        if (floor := call.get("score_threshold")) is not None:
            return [hit for hit in hits if _score_before_mmr(hit) >= floor][offset:end]
        return hits[offset:end]


def _is_blank(query: object) -> bool:
    """A parsed query that only excludes has no words, and still says something."""
    return isinstance(query, str) and not isinstance(query, Query) and not query.strip()


def _score_before_mmr(hit: Hit) -> float:
    return float([step for name, step in hit.trace.items() if name != "mmr"][-1]["score"])
