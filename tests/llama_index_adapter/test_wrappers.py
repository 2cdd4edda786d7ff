"""LlamaIndex's own retrievers, tools and index upkeep, wrapped around ours."""

import json

from llama_index.core import Document, StorageContext, VectorStoreIndex
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.llms import CompletionResponse, MockLLM
from llama_index.core.retrievers import (
    QueryFusionRetriever,
    RecursiveRetriever,
    VectorIndexAutoRetriever,
)
from llama_index.core.schema import IndexNode
from llama_index.core.tools import RetrieverTool
from llama_index.core.vector_stores import MetadataInfo, VectorStoreInfo

from llama_index_hybrid_rag import (
    BM25Retriever,
    CrossEncoderRerank,
    HybridRetriever,
    HybridVectorStore,
)
from tests.fakes import Scorer
from tests.llama_index_adapter.parts import WordEmbedding, ids, node, shop, where
from tests.places import everywhere


def retriever(**options):
    return HybridRetriever.from_nodes(shop(), embedder=WordEmbedding(), **options)


def indexed(nodes, **place):
    context = StorageContext.from_defaults(vector_store=HybridVectorStore(**place))
    return VectorStoreIndex(nodes, storage_context=context, embed_model=WordEmbedding())


async def test_a_retriever_tool_shows_the_node_and_no_score():
    tool = RetrieverTool.from_defaults(retriever(similarity_top_k=1))
    for output in tool.call("oak"), await tool.acall("oak"):
        assert output.content.strip() == "room: hall\n\noak dining table"


async def test_llama_index_s_fusion_keeps_our_filters():
    hall = where("room", "hall")
    sources = [retriever(filters=hall), BM25Retriever(shop(), filters=hall)]
    both = QueryFusionRetriever(sources, MockLLM(), mode="reciprocal_rerank", num_queries=1)
    assert ids(both.retrieve("lamp")) == ids(await both.aretrieve("lamp")) == ["bulb", "oak"]


def test_a_recursive_retriever_follows_a_chunk_to_its_parent():
    chunks = BM25Retriever([IndexNode(text="ERR_5021", index_id="manual")])
    parents = {"manual": node("manual", "the whole manual")}
    recursive = RecursiveRetriever("root", {"root": chunks}, node_dict=parents)
    assert ids(recursive.retrieve("5021")) == ["manual"]


@everywhere
def test_an_auto_retriever_s_filter_reaches_the_store(place):
    class Filtering(MockLLM):
        def complete(self, prompt, **options):
            wanted = {"query": "lamp", "filters": [{"key": "room", "value": "hall"}]}
            return CompletionResponse(text=json.dumps(wanted))

    room = MetadataInfo(name="room", type="str", description="Where it goes")
    about = VectorStoreInfo(content_info="Goods", metadata_info=[room])
    auto = VectorIndexAutoRetriever(
        indexed(shop(), **place), about, llm=Filtering(), vector_store_query_mode="hybrid"
    )
    assert ids(auto.retrieve("a lamp for the hall")) == ["bulb", "oak"]


@everywhere
def test_an_index_refreshes_and_deletes_its_documents(place):
    index = indexed([], **place)
    index.insert(Document(id_="a", text="oak"))
    index.insert(Document(id_="b", text="elm"))
    fresh = [Document(id_="a", text="pine"), Document(id_="b", text="elm")]
    assert index.refresh_ref_docs(fresh) == [True, False]
    index.delete_ref_doc("b")
    assert [each.text for each in index.vector_store.get_nodes()] == ["pine"]


def test_an_index_as_a_streaming_chat_engine():
    engine = indexed(shop()).as_chat_engine(
        "context", MockLLM(), vector_store_query_mode="hybrid", similarity_top_k=1
    )
    answer = "".join(engine.stream_chat("ERR_5021").response_gen)
    assert "spare bulb" in answer and "brass" not in answer


async def test_instrumentation_sees_retrieving_and_reranking(monkeypatch):
    seen = []

    class Recorder(BaseEventHandler):
        def handle(self, event, **options):
            if "Embedding" not in (name := event.class_name()):
                seen.append((name, ids(getattr(event, "nodes", []))))

    lamps = retriever()
    monkeypatch.setattr(get_dispatcher(), "event_handlers", [Recorder()])
    found = await lamps.aretrieve("desk lamp")
    await CrossEncoderRerank(1, Scorer()).apostprocess_nodes(found, query_str="floor lamp")
    assert seen == [
        ("RetrievalStartEvent", []),
        ("RetrievalEndEvent", ["lamp", "bulb"]),
        ("ReRankStartEvent", ["lamp", "bulb"]),
        ("ReRankEndEvent", ["bulb"]),
    ]
