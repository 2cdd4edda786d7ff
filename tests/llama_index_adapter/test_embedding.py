"""With a real model."""

import pickle

import numpy as np
import pytest
from llama_index.core import QueryBundle, StorageContext, VectorStoreIndex

from hybrid_rag import HybridIndex
from llama_index_hybrid_rag import HybridEmbedding, HybridRetriever, HybridVectorStore
from tests.llama_index_adapter.parts import WordEmbedding, ids, shop

NAME = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def model():
    return HybridEmbedding(model_name=NAME)


async def test_it_gives_the_embedder_s_vectors(model):
    texts = ["a lamp", "a table"]
    expected = model.embedder.embed_documents(texts).tolist()
    assert (
        model.get_text_embedding_batch(texts)
        == await model.aget_text_embedding_batch(texts)
        == expected
    )
    query = model.embedder.embed_query("lamp").tolist()
    assert await model.aget_query_embedding("lamp") == query
    assert pickle.loads(pickle.dumps(model)).get_query_embedding("lamp") == query
    assert HybridEmbedding.from_dict(model.to_dict()).model_name == NAME


def test_the_index_remembers_the_model_by_name(model, tmp_path):
    context = StorageContext.from_defaults(vector_store=HybridVectorStore(embedder=model))
    VectorStoreIndex(shop(), storage_context=context, embed_model=model).storage_context.persist(
        tmp_path
    )
    index = HybridIndex(tmp_path / "default__vector_store.hybrid_rag")
    assert index.info()["embedder"] == NAME
    assert index.search("wooden furniture to eat at", mode="dense")[0].id == "oak"


def test_another_model_s_vectors_of_the_same_size_are_not_believed(model):
    other = WordEmbedding(size=384)
    retriever = HybridRetriever.from_nodes(other(shop()), embedder=NAME, mode="dense")
    foreign = QueryBundle("wooden furniture to eat at", embedding=other.get_query_embedding("x"))
    assert retriever.retrieve(foreign) == retriever.retrieve(foreign.query_str)
    assert ids(retriever.retrieve(foreign))[0] == "oak"
    own = model.get_query_embedding("room: study\n\nbrass desk lamp")
    [best, _] = retriever.retrieve(QueryBundle("a lamp", embedding=own))
    assert np.isclose(best.score, 1, atol=1e-3)
