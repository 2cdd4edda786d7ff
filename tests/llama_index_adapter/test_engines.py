"""Real engines with a fake LLM. `MockLLM` answers with the prompt that it was given."""

from llama_index.core import StorageContext, VectorStoreIndex
from llama_index.core.chat_engine import ContextChatEngine
from llama_index.core.llms import MockLLM
from llama_index.core.query_engine import RetrieverQueryEngine

from llama_index_hybrid_rag import (
    CrossEncoderRerank,
    HybridRetriever,
    HybridVectorStore,
    RRFPostprocessor,
)
from tests.fakes import Scorer
from tests.llama_index_adapter.parts import WordEmbedding, ids, shop, where
from tests.places import everywhere

BULB = "room: hall\n\nspare bulb for a floor lamp ERR_5021"


def context_of(response):
    return [part.strip() for part in str(response).split("-" * 20)][1].strip("-\n")


@everywhere
async def test_a_query_engine_with_chained_postprocessors(place):
    retriever = HybridRetriever.from_nodes(
        shop(), **place, embedder=WordEmbedding(), similarity_top_k=4
    )
    steps = [RRFPostprocessor(), CrossEncoderRerank(1, Scorer(), keep_retrieval_score=True)]
    engine = RetrieverQueryEngine.from_args(retriever, llm=MockLLM(), node_postprocessors=steps)
    for response in engine.query("floor lamp"), await engine.aquery("floor lamp"):
        assert context_of(response) == BULB
        assert {"bm25", "dense", "rrf", "rerank"} <= response.source_nodes[0].trace.keys()
    assert retriever.index.get(["bulb"])[0].metadata == {"room": "hall"}


@everywhere
async def test_an_index_as_a_query_engine(place):
    context = StorageContext.from_defaults(vector_store=HybridVectorStore(**place))
    index = VectorStoreIndex(shop(), storage_context=context, embed_model=WordEmbedding())
    engine = index.as_query_engine(
        MockLLM(),
        vector_store_query_mode="hybrid",
        similarity_top_k=1,
        filters=where("room", "hall"),
    )
    assert (
        context_of(engine.query("desk lamp"))
        == context_of(await engine.aquery("desk lamp"))
        == BULB
    )


async def test_a_chat_engine():
    retriever = HybridRetriever.from_nodes(shop(), embedder=WordEmbedding(), similarity_top_k=1)
    engine = ContextChatEngine.from_defaults(retriever, llm=MockLLM())
    assert context_of(engine.chat("ERR_5021")) == BULB
    engine.reset()
    response = await engine.achat("绿茶")
    assert context_of(response) == "room: kitchen\n\n绿茶的冲泡方法"
    assert ids(response.source_nodes) == ["tea"]
