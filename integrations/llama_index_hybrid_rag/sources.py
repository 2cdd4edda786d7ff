"""Reads the nodes, with their vectors, out of what an app already has."""

from inspect import signature
from typing import Any

from llama_index.core import VectorStoreIndex
from llama_index.core.indices.base import BaseIndex
from llama_index.core.schema import BaseNode
from llama_index.core.vector_stores import SimpleVectorStore

from hybrid_rag.errors import InputError

ALL = 2**31 - 1


def nodes_of(index: BaseIndex[Any]) -> list[BaseNode]:
    if not isinstance(index, VectorStoreIndex):
        return list(index.docstore.docs.values())
    store = index.vector_store
    if store.stores_text:
        # Qdrant's store stops at 9,999 nodes unless it is given a limit.
        limit = {"limit": ALL} if "limit" in signature(store.get_nodes).parameters else {}
        try:
            return store.get_nodes(None, None, **limit)
        except NotImplementedError as error:
            raise InputError(
                f"{type(store).__name__} cannot list its nodes. Pass nodes= or docstore=, "
                "or combine its retriever with ours in a FusionRetriever."
            ) from error
    ids = index.index_struct.nodes_dict
    nodes = dict(zip(ids, index.docstore.get_nodes(list(ids.values())), strict=True))
    if not isinstance(store, SimpleVectorStore):
        return list(nodes.values())
    vectors = store.data.embedding_dict  # a deleted node leaves here, but stays in the docstore
    return [
        n.model_copy(update={"embedding": vectors[id]}) for id, n in nodes.items() if id in vectors
    ]


def without_embeddings(nodes: list[BaseNode]) -> list[BaseNode]:
    return [
        node.model_copy(update={"embedding": None}) if getattr(node, "embedding", None) else node
        for node in nodes
    ]
