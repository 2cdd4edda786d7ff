import asyncio
import copy
import pickle
import threading

import pytest
from llama_index.core import Document, QueryBundle, StorageContext, VectorStoreIndex
from llama_index.core.callbacks import CallbackManager, CBEventType, LlamaDebugHandler
from llama_index.core.chat_engine import ContextChatEngine
from llama_index.core.llms import MockLLM
from llama_index.core.node_parser import TokenTextSplitter
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.schema import IndexNode
from llama_index.core.storage.docstore import SimpleDocumentStore

from hybrid_rag import RRF, Gather, HybridRagError, Query
from llama_index_hybrid_rag import (
    BM25Retriever,
    FusionRetriever,
    HybridRetriever,
    HybridVectorStore,
)
from tests.fakes import Scorer
from tests.llama_index_adapter.parts import Fixed, WordEmbedding, ids, node, shop, where
from tests.places import QDRANT, everywhere


def build(**options):
    return HybridRetriever.from_nodes(shop(), **{"embedder": WordEmbedding(), **options})


@everywhere
def test_it_ranks_as_the_core_does_and_carries_the_trace_beside_the_node(place):
    retriever = build(**place, similarity_top_k=3)
    found, hits = retriever.retrieve("desk lamp"), retriever.index.search("desk lamp", 3)
    assert [(f.node_id, f.score, f.trace) for f in found] == [
        (h.id, h.score, h.trace) for h in hits
    ]
    assert (found[0].metadata, found[0].ranks) == ({"room": "study"}, {"bm25": 1, "dense": 1})
    assert '"score"' in found[0].to_json()
    retriever.similarity_top_k = 1
    assert ids(retriever.retrieve("绿茶")) == ["tea"]


@pytest.mark.parametrize("mode", ["hybrid", "bm25", "dense"])
@pytest.mark.parametrize("filters", [where("room", "hall"), {"room": "hall"}])
@everywhere
def test_filters_apply_before_the_cut(place, mode, filters):
    retriever = build(**place, mode=mode, filters=filters, similarity_top_k=1, rerank=Scorer())
    assert ids(retriever.retrieve("brass desk lamp")) == ["bulb"]


def test_a_chain_is_searched_with_the_filters():
    index = build().index
    chain = Gather(words=index.bm25, meaning=index.dense) >> RRF()
    found = HybridRetriever(index=chain, filters=where("room", "hall")).retrieve("lamp")
    assert ids(found) == ["bulb", "oak"]
    assert (found[0].score, found[0].ranks) == (pytest.approx(2 / 61), {"words": 1, "meaning": 1})
    with pytest.raises(HybridRagError, match="chain"):
        HybridRetriever(index=chain, mode="bm25")
    reranked = HybridRetriever(index=chain, rerank=Scorer()).retrieve("oak table")
    assert reranked[0].trace["rerank"]["model_score"] == 2


@pytest.mark.parametrize("mode", ["bm25", "dense"])
def test_a_saved_index_needs_no_nodes(tmp_path, mode):
    build(path=tmp_path).index.close()
    retriever = HybridRetriever(path=tmp_path, embed_model=WordEmbedding(), mode=mode)
    assert ids(retriever.retrieve("oak table"))[0] == "oak"


@pytest.mark.parametrize(
    "store",
    [lambda: None, HybridVectorStore, lambda: HybridVectorStore(**QDRANT, enable_hybrid=True)],
    ids=["simple", "embedded", "qdrant"],
)
def test_a_vector_store_index_is_not_embedded_again(store):
    model, context = WordEmbedding(), StorageContext.from_defaults(vector_store=store())
    index = VectorStoreIndex(shop(), embed_model=model, storage_context=context)
    index.delete_nodes(["bulb"])
    model.texts.clear()
    retriever = HybridRetriever(index=index, similarity_top_k=9)
    found = retriever.retrieve("oak table")
    assert (sorted(ids(found)), model.texts) == (["lamp", "oak", "tea"], [])
    assert (found[0].node_id, found[0].ranks) == ("oak", {"bm25": 1, "dense": 1})
    retriever.add_nodes([node("elm", "elm stool")])
    assert retriever.retrieve("elm stool")[0].ranks == {"bm25": 1, "dense": 1}


def test_another_embedder_does_not_inherit_an_index_s_vectors():
    other = WordEmbedding(seed=1)
    HybridRetriever(VectorStoreIndex(shop(), embed_model=WordEmbedding()), embedder=other)
    assert len(other.texts) == 4


def test_only_a_docstore_s_bare_nodes_are_embedded():
    model, docstore = WordEmbedding(), SimpleDocumentStore()
    docstore.add_documents([*WordEmbedding()(shop()), node("elm", "elm stool")])
    retriever = HybridRetriever(docstore=docstore, embedder=model, mode="dense")
    assert model.texts == ["elm stool"]
    assert ids(retriever.retrieve("oak table"))[0] == "oak"


def test_documents_are_split_left_unchanged_and_replace_their_old_nodes(tmp_path):
    splitter = TokenTextSplitter(chunk_size=60, chunk_overlap=0)
    options = {"transformations": [splitter], "embedder": None, "path": tmp_path}
    long = Document(id_="d", text="oak " * 100 + "walnut")
    before = long.model_copy(deep=True)
    retriever = HybridRetriever.from_documents([long, Document(id_="e", text="elm")], **options)
    assert (len(retriever.index), long) == (3, before)
    assert retriever.retrieve("walnut")[0].node.ref_doc_id == "d"
    retriever = HybridRetriever.from_documents([Document(id_="d", text="pine")], **options)
    assert sorted(document.text for document in retriever.index) == ["elm", "pine"]
    assert (retriever.delete_ref_doc("d"), len(retriever.index)) == (1, 1)


@everywhere
def test_a_bundle_s_vector_and_stand_ins_steer_the_dense_leg(place):
    retriever = build(**place, mode="dense", similarity_top_k=1)
    oak = WordEmbedding().get_query_embedding("oak dining table")
    stand_ins = QueryBundle("lamp", custom_embedding_strs=["oak", "dining table"])
    assert ids(retriever.retrieve(QueryBundle("lamp", embedding=oak))) == ["oak"]
    assert (ids(retriever.retrieve(stand_ins)), stand_ins.embedding) == (["oak"], None)
    another_model_s = QueryBundle("desk lamp", embedding=[1.0, 0.0])
    assert ids(retriever.retrieve(another_model_s)) == ["lamp"]


@everywhere
async def test_index_nodes_lead_to_their_objects(place):
    nodes = [
        IndexNode(text="about birds", index_id="birds", obj=Fixed(wren=0.5)),
        IndexNode(text="about fish", index_id="fish", obj=node("cod", "cod")),
        IndexNode(text="about dogs", index_id="dogs"),
    ]
    retriever = HybridRetriever(
        **place, objects=nodes, object_map={"dogs": Fixed(pug=1)}, embedder=None
    )
    for query, id in {"birds": "wren", "fish": "cod", "dogs": "pug"}.items():
        assert ids(retriever.retrieve(query)) == ids(await retriever.aretrieve(query)) == [id]
    assert isinstance(nodes[0].obj, Fixed)


async def test_the_loop_runs_while_the_embedder_works():
    released = threading.Event()

    class Waiting(WordEmbedding):
        def _get_query_embedding(self, query):
            assert query != "lamp" or released.wait(10), "the loop was blocked"
            return super()._get_query_embedding(query)

    retriever = build(embedder=Waiting())
    asyncio.get_running_loop().call_later(0.05, released.set)
    assert await retriever.aretrieve("lamp") == retriever.retrieve("lamp")


def test_callbacks_see_the_retrieval():
    handler = LlamaDebugHandler(print_trace_on_end=False)
    found = build(callback_manager=CallbackManager([handler])).retrieve("lamp")
    [(_, end)] = handler.get_event_pairs(CBEventType.RETRIEVE)
    assert end.payload["nodes"] == found


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda r: pickle.loads(pickle.dumps(r))])
def test_a_copy_gives_the_same_results(duplicate):
    for retriever in build(filters=where("room", "hall")), BM25Retriever(shop()):
        assert duplicate(retriever).retrieve("lamp") == retriever.retrieve("lamp") != []


@everywhere
async def test_a_parsed_query_reaches_the_core(place):
    query, retriever = Query.parse("lamp -brass"), build(**place, similarity_top_k=1)
    store = HybridVectorStore(retriever.index)
    through_store = VectorStoreIndex.from_vector_store(store, WordEmbedding()).as_retriever(
        similarity_top_k=1, vector_store_query_mode="hybrid"
    )
    assert ids(retriever.retrieve("lamp -brass")) == ["lamp"]
    for each in retriever, through_store, FusionRetriever([retriever]):
        assert (
            ids(each.retrieve(query)) == ids(await each.aretrieve(QueryBundle(query))) == ["bulb"]
        )
    engine = RetrieverQueryEngine.from_args(retriever, llm=MockLLM())
    chat = ContextChatEngine.from_defaults(retriever, llm=MockLLM())
    assert ids(engine.query(query).source_nodes) == ids(chat.chat(query).source_nodes) == ["bulb"]


@pytest.mark.parametrize(
    "options",
    [{"fliters": {}}, {"mode": "fuzzy"}, {"similarity_top_k": -1}, {"filters": {"a": {"$no": 1}}}],
)
def test_bad_arguments_fail_before_any_embedding(options):
    model = WordEmbedding()
    with pytest.raises(HybridRagError):
        build(embedder=model, **options)
    assert model.texts == []


@pytest.mark.parametrize("setting", [{"k1": 1.0}, {"embedder": WordEmbedding(seed=1)}])
def test_settings_cannot_go_with_an_existing_index(setting):
    with pytest.raises(HybridRagError, match=next(iter(setting))):
        HybridRetriever(build().index, **setting)
