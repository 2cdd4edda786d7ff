import datetime

import pytest
from langchain_core.documents import Document
from langchain_core.runnables import ConfigurableField
from rank_bm25 import BM25Okapi, BM25Plus

from hybrid_rag import HybridIndex, HybridRagError
from langchain_hybrid_rag import BM25Retriever
from tests.fakes import ids
from tests.langchain_adapter.parts import shop, texts

TEXTS = ["I have a pen", "Do you have a pen or a Pen", "I have a bag", "oak", "elm", "ash", "fir"]


def test_it_cuts_chinese_loads_no_model_and_does_not_pad():
    retriever = BM25Retriever.from_documents(shop())
    assert (ids(retriever.invoke("绿茶")), retriever.index.embedder) == (["tea"], None)
    assert ids(retriever.invoke("lamps", filter={"room": "hall"})) == ["bulb"]
    assert (retriever.k, retriever.docs) == (4, shop())
    assert "brass" not in repr(retriever)


def test_the_positional_arguments_are_langchain_s():
    metadatas = [{"n": n} for n in range(7)]
    retriever = BM25Retriever.from_texts(
        TEXTS, metadatas, list("abcdefg"), {"k1": 0.5, "b": 0}, str.split
    )
    assert retriever.invoke("Pen") == [Document(TEXTS[1], id="b", metadata={"n": 1})]
    assert retriever.preprocess_func is str.split
    assert (retriever.index.info()["k1"], retriever.index.info()["b"]) == (0.5, 0)


@pytest.mark.parametrize("kind", [BM25Okapi, BM25Plus])
def test_epsilon_or_a_vectorizer_gives_rank_bm25_s_scores(kind):
    parameters = {"k1": 1.1, "epsilon": 0.5} if kind is BM25Okapi else {"delta": 2}
    theirs = kind([text.split() for text in TEXTS], **parameters)
    given = {"bm25_params": parameters} if kind is BM25Okapi else {"vectorizer": theirs}
    retriever = BM25Retriever(docs=map(Document, TEXTS), preprocess_func=str.split, **given)
    retriever = retriever.configurable_fields(k=ConfigurableField("k"))
    found = retriever.invoke("pen have", {"configurable": {"k": 3}})
    assert texts(found) == theirs.get_top_n(["pen", "have"], TEXTS, 3)
    assert [d.score for d in found] == pytest.approx(
        sorted(theirs.get_scores(["pen", "have"]))[:-4:-1]
    )


def test_the_vectorizer_follows_the_documents():
    retriever = BM25Retriever.from_texts(TEXTS, preprocess_func=str.split)
    assert retriever.vectorizer.doc_len == [4, 8, 4, 1, 1, 1, 1]
    assert retriever.delete(retriever.add_texts(["oak", "tall pine"])[:1]) == 1
    assert retriever.vectorizer.get_top_n(["pine"], retriever.docs, 1) == [Document("tall pine")]
    assert len(retriever.originals) == 7


def test_documents_come_back_as_they_were_given():
    metadata = {"day": datetime.date(2024, 5, 1), "handle": object()}
    given = Document("lamp", metadata=metadata)
    retriever = BM25Retriever.from_documents([given])
    [found] = retriever.invoke("lamp", filter={"day": {"$gte": "2024"}})
    assert (found, found.score > 0) == (given, True)
    found.metadata.clear()
    assert retriever.invoke("lamp") == [given] == [Document("lamp", metadata=metadata)]


def test_it_reads_a_saved_index(tmp_path):
    BM25Retriever.from_documents(shop(), path=tmp_path)
    assert BM25Retriever(path=tmp_path).invoke("oak") == shop()[2:3]
    assert BM25Retriever(index=HybridIndex(tmp_path)).docs == shop()


@pytest.mark.parametrize(
    "bad", [{"bm25_params": {"k2": 1}}, {"mode": "dense"}, {"bm25_params": {"b": 1}, "b": 0}]
)
def test_bad_arguments(bad):
    with pytest.raises(HybridRagError):
        BM25Retriever.from_texts(TEXTS, **bad)
