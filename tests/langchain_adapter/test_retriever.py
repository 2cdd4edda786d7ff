import asyncio
import copy
import pickle
import threading

import pytest
from langchain_core.documents import Document
from langchain_core.load import dumpd
from langchain_core.runnables import ConfigurableField
from qdrant_client import models

from hybrid_rag import RRF, Gather, HybridRagError, Query
from langchain_hybrid_rag import (
    BM25Retriever,
    EnsembleRetriever,
    HybridRetriever,
    HybridVectorStore,
)
from tests.fakes import Scorer, ids
from tests.langchain_adapter.parts import Recorder, WordEmbeddings, shop
from tests.places import everywhere


def build(**options):
    return HybridRetriever.from_documents(shop(), **{"embedding": WordEmbeddings(), **options})


def test_the_embeddings_may_come_second_as_for_a_vector_store():
    retriever = HybridRetriever.from_documents(shop(), WordEmbeddings())
    assert retriever.index.info()["embedder"] == "WordEmbeddings"


@everywhere
def test_it_ranks_as_the_core_does(place):
    retriever = build(**place, k=3)
    found, hits = retriever.invoke("desk lamp"), retriever.index.search("desk lamp", 3)
    assert [(d.id, d.score, d.trace) for d in found] == [(h.id, h.score, h.trace) for h in hits]
    retriever.k = 1
    assert retriever.invoke("绿茶") == shop()[3:]


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_score_is_beside_the_document_and_never_in_it():
    given = Document("refund policy", id="faq/1", metadata={"tags": ["a"]})
    retriever = HybridRetriever.from_documents([given], embedder=None)
    [found] = retriever.invoke("refund")
    assert (found.id, type(found.score), type(found)) == ("faq/1", float, Document)
    for show in str, repr, dumpd, Document.model_dump_json:
        assert show(found) == show(given)
    assert pickle.loads(pickle.dumps(found)).score == found.score
    retriever.add_documents([found], ids=["again"])
    found.metadata["tags"].append("b")
    assert [d.metadata for d in retriever.invoke("refund")] == [{"tags": ["a"]}] * 2
    assert (found.id, given.metadata) == ("faq/1", {"tags": ["a"]})


@everywhere
@pytest.mark.parametrize("mode", ["hybrid", "bm25", "dense"])
async def test_a_call_s_options_last_for_that_call(place, mode):
    retriever, call = build(**place), {"k": 1, "filter": {"room": "hall"}, "mode": mode}
    found = retriever.invoke("brass desk lamp", **call)
    assert ids(found) == ids(await retriever.ainvoke("brass desk lamp", **call)) == ["bulb"]
    assert ("fusion" in found[0].trace) == (mode == "hybrid")
    assert len(retriever.invoke("brass desk lamp")) == 4


@pytest.mark.parametrize("lifting", [None, {}, {"room": "study"}, {"price": {"$gt": 0}}])
def test_nothing_lifts_the_retriever_s_filter(lifting):
    retriever = build(filter={"room": "hall"})
    expected = [] if lifting == {"room": "study"} else ["bulb", "oak"]
    configurable = retriever.configurable_fields(filter=ConfigurableField("filter"))
    assert ids(retriever.invoke("lamp", filter=lifting)) == expected
    assert ids(retriever.batch(["lamp", "oak"], filter=lifting)[0]) == expected
    assert ids(configurable.invoke("lamp", {"configurable": {"filter": lifting}})) == expected


@pytest.mark.parametrize(
    "options",
    [
        {"search_kwargs": {"filter": {"room": "hall"}}},
        {"fliter": {}},
        {"filter": {"a": {"$near": 1}}},
        {"filter": lambda document: True},
        {"mode": "fuzzy"},
        {"k": -1},
    ],
)
def test_a_bad_argument_is_an_error_before_any_embedding(options):
    model = WordEmbeddings()
    with pytest.raises(HybridRagError):
        build(embedding=model, **options)
    assert model.documents == []
    with pytest.raises(HybridRagError):
        build().invoke("lamp", **options)


def test_a_qdrant_filter_selects_the_same():
    def field(key, **test):
        return models.FieldCondition(key=f"metadata.{key}", **test)

    retriever, hall = build(), field("room", match=models.MatchValue(value="hall"))
    cheap = field("price", range=models.Range(lt=10))
    for filter, expected in [
        (models.Filter(must=[hall, cheap]), {"bulb"}),
        (models.Filter(should=[hall, cheap]), {"bulb", "oak", "tea"}),
        (models.Filter(must_not=[hall, cheap]), {"lamp"}),
    ]:
        assert set(ids(retriever.invoke("lamp", filter=filter))) == expected
    with pytest.raises(HybridRagError, match="translation"):
        words = field("room", match=models.MatchText(text="hall"))
        retriever.invoke("lamp", filter=models.Filter(must=[words]))


def test_a_chain_is_searched_and_not_written_to():
    index = build().index
    chain = Gather(words=index.bm25, meaning=index.dense) >> RRF()
    retriever = HybridRetriever(index=chain, filter={"room": "hall"})
    found = retriever.invoke("lamp")
    assert (ids(found), found[0].score) == (["bulb", "oak"], pytest.approx(2 / 61))
    assert retriever.invoke("oak table", rerank=Scorer())[0].trace["rerank"]["model_score"] == 2
    for misuse in lambda: retriever.invoke("lamp", mode="bm25"), lambda: retriever.delete(["a"]):
        with pytest.raises(HybridRagError, match="chain"):
            misuse()
    with pytest.raises(HybridRagError, match="k1"):
        HybridRetriever(index=index, k1=1)


async def test_a_batch_is_one_search_with_a_run_for_each_query():
    class Batched(WordEmbeddings):
        def embed_queries(self, texts):
            self.queries.append(texts)
            return list(map(self.vector, texts))

    model, handler, queries = Batched(), Recorder(), ["lamp", "oak", "lamp"]
    retriever = build(embedding=model, k=1)
    found = retriever.batch(queries, {"callbacks": [handler]})
    assert await retriever.abatch(queries) == found == handler.ends
    assert model.queries == [queries, queries]
    assert [start["query"] for start in handler.starts] == queries
    assert found == [retriever.invoke(query) for query in queries]
    assert found[0][0] is not found[2][0]


def test_a_bad_query_fails_alone_in_its_batch():
    handler = Recorder()
    good, bad = build(k=1).batch(["oak", 7], {"callbacks": [handler]}, return_exceptions=True)
    assert (ids(good), handler.errors) == (["oak"], [bad])
    assert isinstance(bad, HybridRagError)


def test_configured_fields_index_nothing_again():
    model, handler = WordEmbeddings(), Recorder()
    retriever = build(embedding=model, tags=["shop"]).configurable_fields(k=ConfigurableField("k"))
    assert ids(retriever.invoke("oak", {"configurable": {"k": 1}, "callbacks": [handler]})) == [
        "oak"
    ]
    assert len(model.documents) == 4
    [start] = handler.starts
    assert (start["tags"], start["metadata"]["ls_embedding_model"]) == (["shop"], "WordEmbeddings")


@everywhere
async def test_adding_and_deleting(place):
    retriever = build(**place, filter={"room": "hall"})
    assert await retriever.aadd_texts(["elm stool"], [{"room": "hall"}], ids=[7]) == ["7"]
    assert ids(retriever.invoke("elm stool", k=1)) == ["7"]
    assert await retriever.adelete([7, "lamp"]) == 1  # the lamp is outside its filter
    assert (retriever.delete([]), retriever.delete(filter={"price": 2})) == (0, 1)
    for nothing in {}, {"filter": {}}:
        with pytest.raises(HybridRagError, match="delete needs"):
            retriever.delete(**nothing)
    assert sorted(ids(retriever.index)) == ["lamp", "oak", "tea"]


def kinds(model):
    retriever = build(embedding=model, k=1)
    return [
        retriever,
        HybridVectorStore(index=retriever.index).as_retriever(search_kwargs={"k": 1}),
        EnsembleRetriever(retrievers=[retriever]),
        BM25Retriever.from_documents(shop(), k=1),
    ]


async def test_the_loop_runs_while_the_embedder_works():
    released = threading.Event()

    class Waiting(WordEmbeddings):
        def embed_query(self, text):
            assert released.wait(10), "the loop was blocked"
            return super().embed_query(text)

    for retriever in kinds(Waiting())[:3]:
        released.clear()
        asyncio.get_running_loop().call_later(0.05, released.set)
        assert await retriever.ainvoke("lamp") == retriever.invoke("lamp") != []


async def test_a_parsed_query_reaches_the_core():
    parsed = Query.parse("desk lamp -brass")
    for retriever in kinds(WordEmbeddings()):
        assert ids(retriever.invoke(parsed)) == ids(await retriever.ainvoke(parsed)) == ["bulb"]
        assert list(map(ids, retriever.batch([parsed, "desk lamp"]))) == [["bulb"], ["lamp"]]
        assert ids((Query.parse | retriever).invoke("desk lamp -brass")) == ["bulb"]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda r: pickle.loads(pickle.dumps(r))])
def test_a_copy_gives_the_same_results(duplicate):
    for retriever in [*kinds(WordEmbeddings()), build(filter={"room": "hall"})]:
        assert duplicate(retriever).invoke("lamp") == retriever.invoke("lamp") != []
