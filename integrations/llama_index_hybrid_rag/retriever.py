"""The hybrid retriever."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any, Self

from llama_index.core import Settings, VectorStoreIndex
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.callbacks import CallbackManager
from llama_index.core.constants import DEFAULT_SIMILARITY_TOP_K
from llama_index.core.indices.base import BaseIndex
from llama_index.core.ingestion import run_transformations
from llama_index.core.schema import (
    BaseNode,
    Document,
    IndexNode,
    NodeWithScore,
    QueryBundle,
    TransformComponent,
)
from llama_index.core.storage.docstore.types import BaseDocumentStore

from hybrid_rag import Hits, HybridIndex
from hybrid_rag.adapting.engines import Engine, search
from hybrid_rag.arguments import listed, whole_number
from hybrid_rag.errors import InputError, InputTypeError
from llama_index_hybrid_rag.filters import Filters, to_filter
from llama_index_hybrid_rag.node_index import NodeIndex
from llama_index_hybrid_rag.nodes import TracedNode
from llama_index_hybrid_rag.sources import nodes_of, without_embeddings


class HybridRetriever(BaseRetriever):
    """BM25 and dense retrieval, fused, and reranked on request.

    `index` is a `HybridIndex`, a chain of stages, or a LlamaIndex index, whose vectors and
    embedding model are reused. `nodes`, a `docstore`'s nodes and `objects` are added to it.
    `mode`, `fusion`, `rerank` and `candidates` are those of `HybridIndex.search`, and `settings`
    those of `HybridIndex`; its `embedder` may also be a `BaseEmbedding`.
    """

    def __init__(
        self,
        index: Any = None,
        *,
        nodes: Iterable[BaseNode] = (),
        docstore: BaseDocumentStore | None = None,
        similarity_top_k: int = DEFAULT_SIMILARITY_TOP_K,
        filters: Filters = None,
        mode: str | None = None,
        fusion: Any = None,
        rerank: Any = False,
        candidates: int | None = None,
        callback_manager: CallbackManager | None = None,
        objects: list[IndexNode] | None = None,
        object_map: dict[str, Any] | None = None,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(
            callback_manager or Settings.callback_manager, dict(object_map or {}), verbose=verbose
        )
        self.similarity_top_k = whole_number(similarity_top_k, "similarity_top_k", 0)
        self.filters, self.candidates = filters, candidates
        self.mode, self.fusion, self.rerank = mode, fusion, rerank
        nodes = [*listed(nodes, "nodes"), *(docstore.docs.values() if docstore else ())]
        if isinstance(index, BaseIndex):
            self._nodes = self._adopt(index, settings)
        else:
            self._nodes = NodeIndex(index, **settings)
        self._search([])  # a bad filter or option fails now, before these nodes are indexed
        if nodes := [*nodes, *(objects or ())]:
            self.add_nodes(nodes)

    def _adopt(self, index: BaseIndex[Any], settings: dict[str, Any]) -> NodeIndex:
        """Shares an index that is kept in a `HybridVectorStore`, and copies any other."""
        self.object_map = {**index._object_map, **self.object_map}
        model = None
        if isinstance(index, VectorStoreIndex):
            model, shared = index._embed_model, index.vector_store.client
            if isinstance(shared, HybridIndex) and not settings:
                as_is = NodeIndex(shared)
                return NodeIndex(shared, embedder=model) if as_is.model is None else as_is
            if not settings.keys() & {"embedder", "embed_model"}:
                settings = {**settings, "embedder": model}
        nodes = nodes_of(index)
        if model is None or not any(value is model for value in settings.values()):
            nodes = without_embeddings(nodes)
        adopted = NodeIndex(**settings)
        adopted.add(nodes)
        return adopted

    @classmethod
    def from_nodes(cls, nodes: Iterable[BaseNode], **options: Any) -> Self:
        return cls(nodes=nodes, **options)

    @classmethod
    def from_documents(
        cls,
        documents: Iterable[Document],
        *,
        transformations: Sequence[TransformComponent] | None = None,
        show_progress: bool = False,
        **options: Any,
    ) -> Self:
        """Split as `VectorStoreIndex` would. A document's new nodes replace its earlier ones."""
        retriever, documents = cls(**options), listed(documents, "documents")
        if strays := [each for each in documents if not isinstance(each, BaseNode)]:
            raise InputTypeError(
                f"Expected LlamaIndex documents, not a {type(strays[0]).__name__}."
            )
        nodes = run_transformations(
            [document.model_copy(deep=True) for document in documents],
            Settings.transformations if transformations is None else transformations,
            show_progress=show_progress,
        )
        sources, kept = [document.node_id for document in documents], retriever.add_nodes(nodes)
        retriever._nodes.index.delete(filter={"$source": {"$in": sources}, "$id": {"$nin": kept}})
        return retriever

    @classmethod
    def from_defaults(
        cls, index: Any = None, nodes: Any = None, docstore: Any = None, **options: Any
    ) -> Self:
        """From exactly one of an index, nodes and a docstore."""
        if sum(source is not None for source in (index, nodes, docstore)) != 1:
            raise InputError("Pass exactly one of index, nodes and docstore.")
        return cls(index=index, nodes=() if nodes is None else nodes, docstore=docstore, **options)

    @property
    def index(self) -> Engine:
        return self._nodes.engine

    def add_nodes(self, nodes: Iterable[BaseNode]) -> list[str]:
        """Upsert by node id. An `IndexNode`'s retriever or query engine goes to `object_map`."""
        nodes = listed(nodes, "nodes")
        ids = self._nodes.add(nodes)
        for node in nodes:
            if isinstance(node, IndexNode) and not isinstance(node.obj, BaseNode | None):
                self.object_map[node.index_id] = node.obj
        return ids

    def delete_nodes(self, node_ids: Iterable[str]) -> int:
        return self._nodes.index.delete(node_ids)

    def delete_ref_doc(self, ref_doc_id: str) -> int:
        return self._nodes.index.delete(source=ref_doc_id)

    def _search(self, queries: list[str], vector: Any = None) -> list[Hits]:
        return search(
            self.index,
            queries,
            self.similarity_top_k,
            filter=to_filter(self.filters),
            mode=self.mode,
            fusion=self.fusion,
            rerank=self.rerank,
            candidates=self.candidates,
            vectors=None if vector is None else [vector],
        )

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        text, vector = query_bundle.query_str, None
        if self.mode != "bm25":
            vector = self._nodes.query_vector(
                text, query_bundle.embedding, query_bundle.custom_embedding_strs
            )
        return [TracedNode.of(hit) for hit in self._search([text], vector)[0]]

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await asyncio.to_thread(self._retrieve, query_bundle)
