import pytest
from pytest import approx

from hybrid_rag import Auto, Feedback, Gather, HybridRagError, Query, Rerank
from tests.fakes import Scorer, WordEmbedder, ids
from tests.toolkit import indexed, scores

TEXTS = {"a": "car engines engines wheel", "b": "engine oil", "c": "wheel cheese", "d": "cheese"}


def test_the_weights_are_rm3s():
    index = indexed(**TEXTS)
    hits = (index.bm25 >> Feedback(index.bm25, terms=2, weight=0.6)).search("car")
    # In a, p is 1/2 for engine and 1/4 for car and wheel; car has the greater IDF.
    assert hits[0].trace["feedback"]["added"] == approx({"engin": 0.6 * 2 / 3, "car": 0.6 / 3})
    car, engine = (scores(index.bm25.search(word)) for word in ("car", "engine"))
    assert scores(hits) == approx(
        {"a": (0.4 + 0.2) * car["a"] + 0.4 * engine["a"], "b": 0.4 * engine["b"]}
    )
    assert [hit.trace["feedback"]["rank"] for hit in hits] == [1, None]


def test_documents_count_by_their_scores_and_a_boost_is_kept():
    index = indexed(a="car car red", b="car blue", c="other")
    a, b = scores(index.bm25.search(Query.parse("car^4"))).values()
    [hit, _] = (index.bm25 >> Feedback(index.bm25)).search(Query.parse("car^4"))
    p = {"car": 2 * a / 3 + b / 2, "red": a / 3, "blue": b / 2}
    assert hit.trace["feedback"]["added"] == approx({t: 2 * p[t] / (a + b) for t in p})


def test_the_dense_leg_reads_words_and_later_stages_the_users_query():
    embedder, scorer = WordEmbedder(), Scorer()
    index = indexed(embedder, **TEXTS)
    hits = (index.bm25 >> Feedback(index.dense, terms=2) >> Rerank(scorer)).search("car")
    assert embedder.queries[-1] == "car engines"
    assert {query for query, _ in scorer.pairs} == {"car"}
    assert list(hits[0].trace) == ["feedback", "dense", "rerank"]


def test_the_other_leg_is_untouched_and_fusion_sees_a_keyword_leg():
    index = indexed(WordEmbedder(), **TEXTS)
    legs = Gather(bm25=index.bm25 >> Feedback(index.bm25), dense=index.dense)
    hit = (legs >> Auto()).search("car")[0]
    assert hit.trace["dense"] == index.dense.search("car")[0].trace["dense"]
    assert "IDF" in hit.trace["fusion"]["why"]["bm25"]


def test_chinese():
    index = indexed(a="手机 电池", b="电池 续航", c="天气")
    assert ids((index.bm25 >> Feedback(index.bm25)).search("手机")) == ["a", "b"]


def test_codes_are_neither_added_nor_diluted():
    index = indexed(a="disk 5021", b="5021 memory", c="disk full")
    chain = index.bm25 >> Feedback(index.bm25)
    assert "b" not in ids(chain.search("disk"))
    assert scores(chain.search("disk 5021")) == scores(index.bm25.search("disk 5021"))


def test_nothing_to_learn_from():
    index = indexed(WordEmbedder(), **TEXTS)
    chain = index.bm25 >> Feedback(index.dense)
    assert scores(chain.search("unknown")) == scores(index.dense.search("unknown"))
    assert chain.search("") == []
    with pytest.raises(HybridRagError, match="follows the BM25 leg"):
        (index.dense >> Feedback(index.dense)).search("car")
