"""An index as LlamaIndex's vector store."""

import asyncio
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem
from llama_index.core.schema import BaseNode
from llama_index.core.vector_stores.simple import DEFAULT_VECTOR_STORE, NAMESPACE_SEP
from llama_index.core.vector_stores.types import (
    DEFAULT_PERSIST_DIR,
    DEFAULT_PERSIST_FNAME,
    BasePydanticVectorStore,
    VectorStoreQuery,
    VectorStoreQueryResult,
)
from llama_index.core.vector_stores.types import VectorStoreQueryMode as Mode
from pydantic import PrivateAttr

from hybrid_rag import MMR, HybridIndex, Linear
from hybrid_rag.adapting.engines import refuse_unknown
from hybrid_rag.arguments import number, strings
from hybrid_rag.errors import InputError, InputTypeError, StorageError
from hybrid_rag.filters import Filter, parse
from hybrid_rag.rankings import DEFAULT_DEPTH
from llama_index_hybrid_rag.filters import Filters, to_filter
from llama_index_hybrid_rag.node_index import NodeIndex
from llama_index_hybrid_rag.nodes import to_node

MODES = {
    Mode.DEFAULT: "dense",
    Mode.MMR: "dense",
    Mode.HYBRID: "hybrid",
    Mode.SPARSE: "bm25",
    Mode.TEXT_SEARCH: "bm25",
}
NEEDLESS = ("aclient", "enable_hybrid", "batch_size")  # of `QdrantVectorStore`'s arguments
OPTIONS = ("fusion", "rerank", "candidates", "mmr_threshold", "mmr_prefetch_k")


class HybridVectorStore(BasePydanticVectorStore):
    """Keeps nodes with their text, in `index` or in one that `settings` open.

    LlamaIndex embeds nodes and queries itself, so a new index has no embedder unless given one.
    It has no `__len__`: `StorageContext` would silently swap an empty store for its own.
    """

    stores_text: bool = True
    _nodes: NodeIndex = PrivateAttr()

    def __init__(self, index: HybridIndex | None = None, **settings: Any) -> None:
        super().__init__(stores_text=True)
        if not isinstance(index, HybridIndex | None):
            raise InputTypeError(f"index= takes a HybridIndex, not a {type(index).__name__}.")
        for name in NEEDLESS:
            settings.pop(name, None)
        path = settings.get("path")
        exists = isinstance(path, str | PathLike) and any(Path(path).expanduser().glob("*"))
        exists &= "collection_name" not in settings  # then the path is Qdrant's
        if index is None and not exists and "embed_model" not in settings:
            settings.setdefault("embedder", None)
        self._nodes = NodeIndex(index, **settings)

    @classmethod
    def class_name(cls) -> str:
        return "HybridVectorStore"

    @property
    def client(self) -> HybridIndex:
        return self._nodes.index

    def add(self, nodes: Sequence[BaseNode], **kwargs: Any) -> list[str]:
        return self._nodes.add(nodes)

    def delete(self, ref_doc_id: str, **delete_kwargs: Any) -> None:
        refuse_unknown(delete_kwargs, (), "delete")
        self.client.delete(source=ref_doc_id)

    def delete_nodes(
        self, node_ids: list[str] | None = None, filters: Filters = None, **delete_kwargs: Any
    ) -> None:
        """The nodes that meet all that is named. As in LlamaIndex, naming nothing means all."""
        refuse_unknown(delete_kwargs, ("node_ids", "filters"), "delete_nodes")
        if (selection := _selection(filters, node_ids)) is None:
            self.clear()
        else:
            self.client.delete(filter=selection)

    def clear(self) -> None:
        self.client.clear()

    def get_nodes(
        self, node_ids: list[str] | None = None, filters: Filters = None
    ) -> list[BaseNode]:
        """In the order of `node_ids`, each with its embedding if it has exactly one."""
        nodes = {d.id: to_node(d) for d in self.client.documents(_selection(filters, node_ids))}
        for id, vectors in self.client.get_vectors(list(nodes)).items():
            if len(vectors) == 1:
                nodes[id].embedding = vectors[0].tolist()
        return [nodes[id] for id in dict.fromkeys(node_ids or nodes) if id in nodes]

    def query(self, query: VectorStoreQuery, **kwargs: Any) -> VectorStoreQueryResult:
        """`kwargs` come from a retriever's `vector_store_kwargs`; see `OPTIONS`."""
        refuse_unknown(kwargs, OPTIONS, "vector_store_kwargs")
        if (mode := MODES.get(query.mode)) is None:
            known = ", ".join(each.value for each in MODES)
            raise InputError(f"The query mode must be one of {known}; not {query.mode!r}.")
        own_k = {"hybrid": query.hybrid_top_k, "bm25": query.sparse_top_k}.get(mode)
        k, text = own_k or query.similarity_top_k, query.query_str or ""
        fusion, rerank = _fusion(query.alpha, kwargs.get("fusion")), kwargs.get("rerank", False)
        depth = max(DEFAULT_DEPTH, query.similarity_top_k, query.sparse_top_k or 0)
        options = {
            # `as_retriever` sends node_ids=[] when it means no restriction.
            "filter": _selection(query.filters, query.node_ids or None, query.doc_ids or None),
            "candidates": kwargs.get("candidates", depth),
            "vector": None
            if mode == "bm25"
            else self._nodes.query_vector(text, query.query_embedding),
        }
        if query.mode == Mode.MMR:
            relevance = kwargs.get("mmr_threshold", query.mmr_threshold)
            pool = max(k, kwargs.get("mmr_prefetch_k") or max(depth, 4 * k))
            chain = self.client.pipeline(mode=mode, rerank=rerank)
            chain >>= MMR(0.5 if relevance is None else relevance, pool)
            hits = chain.search(text, k, **{**options, "candidates": pool})
        else:
            hits = self.client.search(text, k, mode=mode, fusion=fusion, rerank=rerank, **options)
        return VectorStoreQueryResult(
            nodes=[to_node(hit.document) for hit in hits],
            similarities=[hit.score for hit in hits],
            ids=[hit.id for hit in hits],
        )

    def persist(self, persist_path: str, fs: AbstractFileSystem | None = None) -> None:
        """Copy the index to a folder named after the file. A server keeps its own."""
        if not self.client.store.remote:
            self.client.backup(_folder(persist_path, fs))

    @classmethod
    def from_persist_path(
        cls, persist_path: str | Path, fs: AbstractFileSystem | None = None, **settings: Any
    ) -> Self:
        """Opens the persisted index in place, so later writes go straight to it."""
        if not (folder := _folder(persist_path, fs)).is_dir():
            raise StorageError(f"No HybridVectorStore was persisted at {folder}.")
        return cls(path=folder, **settings)

    @classmethod
    def from_persist_dir(
        cls,
        persist_dir: str | Path = DEFAULT_PERSIST_DIR,
        namespace: str = DEFAULT_VECTOR_STORE,
        fs: AbstractFileSystem | None = None,
        **settings: Any,
    ) -> Self:
        name = f"{namespace}{NAMESPACE_SEP}{DEFAULT_PERSIST_FNAME}"
        return cls.from_persist_path(Path(persist_dir, name), fs, **settings)

    async def async_add(self, nodes: Sequence[BaseNode], **kwargs: Any) -> list[str]:
        return await asyncio.to_thread(self.add, nodes, **kwargs)

    async def adelete(self, ref_doc_id: str, **delete_kwargs: Any) -> None:
        await asyncio.to_thread(self.delete, ref_doc_id, **delete_kwargs)

    async def adelete_nodes(
        self, node_ids: list[str] | None = None, filters: Filters = None, **delete_kwargs: Any
    ) -> None:
        await asyncio.to_thread(self.delete_nodes, node_ids, filters, **delete_kwargs)

    async def aclear(self) -> None:
        await asyncio.to_thread(self.clear)

    async def aget_nodes(
        self, node_ids: list[str] | None = None, filters: Filters = None
    ) -> list[BaseNode]:
        return await asyncio.to_thread(self.get_nodes, node_ids, filters)

    async def aquery(self, query: VectorStoreQuery, **kwargs: Any) -> VectorStoreQueryResult:
        return await asyncio.to_thread(self.query, query, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        # LlamaIndex's own way would rebuild the store from its fields, and so empty.
        return _restore, (type(self), self._nodes)


def _restore(kind: type[HybridVectorStore], nodes: NodeIndex) -> HybridVectorStore:
    store = kind.model_construct()
    store._nodes = nodes
    return store


def _selection(
    filters: Filters, node_ids: list[str] | None, doc_ids: list[str] | None = None
) -> Filter | None:
    return parse(
        to_filter(filters),
        None if node_ids is None else {"$id": {"$in": strings(node_ids, "node_ids")}},
        None if doc_ids is None else {"$source": {"$in": strings(doc_ids, "doc_ids")}},
    )


def _fusion(alpha: float | None, fusion: Any) -> Any:
    if alpha is None:
        return fusion
    if fusion is not None:
        raise InputError("Pass alpha or fusion, not both: alpha means a linear fusion.")
    dense = number(alpha, "alpha", 0, 1)
    return Linear(weights={"dense": dense, "bm25": 1 - dense})


def _folder(persist_path: str | Path, fs: AbstractFileSystem | None) -> Path:
    if not isinstance(fs, LocalFileSystem | None):
        raise InputError(f"An index is persisted to a local folder, not a {type(fs).__name__}.")
    return Path(persist_path).expanduser().with_suffix(".hybrid_rag")
