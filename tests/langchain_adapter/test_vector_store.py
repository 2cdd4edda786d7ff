import numpy as np
import pytest
from langchain_core.documents import Document
from langchain_core.indexing import InMemoryRecordManager, aindex, index
from langchain_core.runnables import ConfigurableField
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_qdrant import QdrantVectorStore, RetrievalMode

from hybrid_rag import RRF, HybridRagError, Query, Rerank
from langchain_hybrid_rag import HybridEmbeddings, HybridVectorStore
from tests.fakes import Scorer, ids
from tests.langchain_adapter.parts import WordEmbeddings, shop, texts
from tests.places import everywhere

SEARCH_TYPES = {"similarity": {}, "mmr": {}, "similarity_score_threshold": {"score_threshold": 0.0}}


def build(documents=None, **settings):
    return HybridVectorStore.from_documents(documents or shop(), WordEmbeddings(), **settings)


@everywhere
async def test_it_is_hybrid_by_default(place):
    store = build(**place)
    scored = await store.asimilarity_search_with_score("ERR_5021", 2)
    hits = store.index.search("ERR_5021", 2)
    assert [(d.id, score) for d, score in scored] == [(hit.id, hit.score) for hit in hits]
    assert scored[0][0].trace.keys() == {"bm25", "dense", "fusion"}
    assert ids(store.similarity_search("ERR_5021", 1, offset=1)) == ids(hits[1:])
    assert ids(store.similarity_search("ERR_5021", score_threshold=hits[0].score)) == ["bulb"]


def test_dense_mode_is_langchain_s_own_store():
    words = ["red", "desk", "lamp", "tall", "oak", "shade", "bulb", "old"]
    random = np.random.default_rng(0)
    corpus = {" ".join(sorted(random.choice(words, 3, replace=False))) for _ in range(40)}
    ours = HybridVectorStore.from_texts(
        sorted(corpus), WordEmbeddings(), retrieval_mode=RetrievalMode.DENSE
    )
    theirs = InMemoryVectorStore.from_texts(sorted(corpus), WordEmbeddings())
    query, vector = "red desk lamp shade", WordEmbeddings().embed_query("tall oak")
    for method, arguments in [
        ("similarity_search", (query, 5)),
        ("similarity_search_by_vector", (vector, 5)),
        *(("max_marginal_relevance_search", (query, 5, 12, w)) for w in (0, 0.4, 1)),
    ]:
        assert texts(getattr(ours, method)(*arguments)) == texts(
            getattr(theirs, method)(*arguments)
        )
    by_vector = ours.max_marginal_relevance_search_by_vector(vector, 5, 12, 0.4)
    assert texts(by_vector) == texts(theirs.max_marginal_relevance_search("tall oak", 5, 12, 0.4))
    [(_, cosine)] = theirs.similarity_search_with_score(query, 1)
    [(_, relevance)] = ours.similarity_search_with_relevance_scores(query, 1)
    assert relevance == pytest.approx((cosine + 1) / 2)


@everywhere
def test_mmr_trades_a_twin_for_variety(place):
    corpus = ["red desk lamp", "red desk lamp", "tall lamp", "oak"]
    store = build([Document(text, id=id) for id, text in zip("abcd", corpus, strict=True)], **place)
    for weight, expected in {1: ["a", "b"], 0.2: ["a", "c"]}.items():
        assert ids(store.max_marginal_relevance_search("desk lamp", 2, 3, weight)) == expected


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mode": "bm25"},
        {"mode": "dense"},
        {"fusion": "linear"},
        {"fusion": "rrf"},
        {"fusion": RRF(k=5, weights={"bm25": 3})},
        {"rerank": Scorer()},
        {"rerank": Rerank(Scorer(), blend=1, depth=2)},
    ],
    ids=repr,
)
async def test_relevance_falls_from_near_1_and_stays_in_bounds(options):
    store = build(**options)
    found = await store.asimilarity_search_with_relevance_scores("brass desk lamp")
    scores = [score for _, score in found]
    assert [d for d, _ in found] == store.similarity_search("brass desk lamp")
    assert 1 >= scores[0] > 0.7 and scores[0] > scores[-1] >= 0
    assert scores == sorted(scores, reverse=True)
    if "fusion" in options:
        assert scores[0] == pytest.approx(1)  # first in both legs


def test_a_usual_threshold_parts_matches_from_the_rest():
    options = {
        "search_type": "similarity_score_threshold",
        "search_kwargs": {"score_threshold": 0.8},
    }
    retriever = build().as_retriever(**options)
    assert (ids(retriever.invoke("oak table")), retriever.invoke("submarine")) == (["oak"], [])


@everywhere
@pytest.mark.parametrize("search_type", SEARCH_TYPES)
async def test_nothing_lifts_a_retriever_s_filter(place, search_type):
    own = SEARCH_TYPES[search_type]
    retriever = build(**place).as_retriever(
        search_type=search_type, search_kwargs={"filter": {"room": "hall"}, **own}
    )
    configurable = retriever.configurable_fields(search_kwargs=ConfigurableField("search"))
    cheap = {"filter": {"price": {"$lt": 100}}}
    assert set(ids(retriever.invoke("desk lamp", filter=None))) == {"bulb", "oak"}
    for found in [
        retriever.invoke("desk lamp", **cheap),
        await retriever.ainvoke("desk lamp", **cheap),
        retriever.invoke(" ", **cheap),
        configurable.invoke("desk lamp", {"configurable": {"search": cheap | own}}),
    ]:
        assert ids(found) == ["bulb"]


def test_every_other_search_keeps_to_the_filter():
    store, vector = build(), WordEmbeddings().embed_query("desk lamp")
    options = {"filter": {"room": "kitchen"}}
    assert ids(store.similarity_search_by_vector(vector, **options)) == ["tea"]
    assert ids(store.max_marginal_relevance_search_by_vector(vector, **options)) == ["tea"]
    assert store.similarity_search_with_score_by_vector(vector, **options)[0][0].id == "tea"
    assert "lamp" not in ids(store.similarity_search(Query.parse("-brass")))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda store: store.as_retriever(filter={"room": "hall"}),
        lambda store: store.similarity_search("lamp", where={"room": "hall"}),
        lambda store: store.add_texts(["elm"], metadata=[{"room": "hall"}]),
        lambda store: store.add_texts(["elm"], ids=["a", "b"]),
        lambda store: store.delete(),
        lambda store: store.delete(filter={}),
        lambda store: store.delete("lamp"),
        lambda store: store.delete(["lamp"], where={"room": "hall"}),
        lambda store: HybridVectorStore(None, collection_name="nowhere"),
        lambda store: HybridVectorStore(index=store.index.bm25),
    ],
)
def test_misuse_is_an_error_and_changes_nothing(misuse):
    store = build()
    with pytest.raises(HybridRagError):
        misuse(store)
    assert ids(store.index) == ids(shop())


@everywhere
@pytest.mark.parametrize(
    ("cleanup", "left"),
    [
        (None, ["elm", "new oak", "oak", "pine"]),
        ("incremental", ["elm", "new oak", "pine"]),
        ("scoped_full", ["elm", "new oak", "pine"]),
        ("full", ["elm", "new oak"]),
    ],
)
async def test_the_indexing_api(place, cleanup, left):
    def pages(**sources):
        return [Document(t, metadata={"source": s}) for s, each in sources.items() for t in each]

    model, records = WordEmbeddings(), InMemoryRecordManager("test")
    store = HybridVectorStore(model, **place)
    options = {"cleanup": cleanup, "source_id_key": "source", "key_encoder": "sha256"}
    index(pages(a=["oak", "elm"], b=["pine"]), records, store, **options)
    await aindex(pages(a=["new oak", "elm"]), records, store, **options)
    assert sorted(texts(store.similarity_search("oak", 9))) == left
    assert model.documents == ["oak", "elm", "pine", "new oak"]


def test_it_takes_over_a_qdrant_vector_store_s_collection():
    documents = [Document(d.page_content, metadata=d.metadata) for d in shop()]
    theirs = QdrantVectorStore.from_documents(
        documents, WordEmbeddings(), location=":memory:", collection_name="shop"
    )
    arguments = {"client": theirs.client, "collection_name": "shop", "embedding": WordEmbeddings()}
    with pytest.raises(HybridRagError, match="adopt=True"):
        HybridVectorStore(**arguments)
    ours = HybridVectorStore.from_existing_collection(**arguments, adopt=True)
    [found] = ours.similarity_search("ERR_5021", mode="bm25")
    assert (found.page_content, found.metadata) == (shop()[1].page_content, shop()[1].metadata)


async def test_our_embedder_serves_any_store_and_is_remembered_by_name(tmp_path):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    model, question = HybridEmbeddings(name), "wooden furniture to eat at"
    assert await model.aembed_query("lamp") == model.embedder.embed_query("lamp").tolist()
    assert (
        InMemoryVectorStore.from_documents(shop(), model).similarity_search(question)[0].id == "oak"
    )
    await HybridVectorStore.afrom_documents(shop(), model, path=tmp_path)
    reopened = HybridVectorStore(path=tmp_path)
    assert reopened.similarity_search(question)[0].id == "oak"
    assert reopened.embeddings.embed_documents(["a"]) == model.embed_documents(["a"])
    assert HybridVectorStore(None).embeddings is None
