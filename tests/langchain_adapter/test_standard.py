"""LangChain's own suites, whole, on the embedded store and on Qdrant."""

import pytest
from langchain_tests.integration_tests import (
    RetrieversIntegrationTests,
    VectorStoreIntegrationTests,
)
from qdrant_client import QdrantClient

from hybrid_rag import HybridIndex
from langchain_hybrid_rag import BM25Retriever, HybridRetriever, HybridVectorStore
from tests.fakes import WordEmbedder


def on_qdrant(**settings):
    return HybridIndex.from_qdrant(QdrantClient(":memory:"), "test", **settings)


class TestVectorStore(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self):
        return HybridVectorStore(embedding=self.get_embeddings())


class TestVectorStoreOnQdrant(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self):
        return HybridVectorStore(index=on_qdrant(embedder=self.get_embeddings()))


class TestHybridRetriever(RetrieversIntegrationTests):
    retriever_constructor = HybridRetriever
    retriever_query_example = "lamp"
    open_index = HybridIndex

    @property
    def retriever_constructor_params(self):
        index = type(self).open_index(embedder=WordEmbedder())
        index.add(["desk lamp", "floor lamp", "oil lamp", "lamp shade", "oak table"])
        return {"index": index}


class TestHybridRetrieverOnQdrant(TestHybridRetriever):
    open_index = on_qdrant


class TestBM25Retriever(TestHybridRetriever):
    retriever_constructor = BM25Retriever


class TestBM25RetrieverOnQdrant(TestBM25Retriever):
    open_index = on_qdrant
