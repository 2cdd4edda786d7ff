from math import log, sqrt

import numpy as np
import pytest
from pytest import approx

from hybrid_rag import RRF, Auto, Document, HybridIndex, Linear
from tests.fakes import ids

QUERY = [1.0, 0.0]


def indexed(**documents):
    """Each document is (text, its cosine to QUERY)."""
    index = HybridIndex(embedder=None)
    vectors = [[cosine, sqrt(1 - cosine**2)] for _, cosine in documents.values()]
    index.add([Document(text, id=id) for id, (text, _) in documents.items()], vectors=vectors)
    return index


def test_the_formula():
    index = indexed(a=("oak", 0.5), b=("elm", 0.9), c=("ash", 0.6))
    hits = {hit.id: hit for hit in index.search("oak", vector=QUERY)}
    unique = log(4 / 1.5)  # also a's BM25 score, and the query's whole IDF
    assert hits["a"].trace["fusion"]["shares"] == approx({"bm25": 0.35 * (1 - 0.5 / 3), "dense": 0})
    assert hits["b"].trace["fusion"]["shares"] == approx({"bm25": 0, "dense": 0.4 / 0.5})
    assert hits["b"].trace["fusion"]["weights"] == approx({"bm25": 0.35 / unique, "dense": 2})
    assert hits["b"].score == approx(0.5 + 0.5 * 0.8 / 1.8)


def test_it_needs_no_constant_for_the_spread_of_cosines():
    texts, cosines = ["oak", "oak elm", "elm", "ash", "yew"], np.array([0.1, 0.3, 0.7, 0.5, 0.0])
    wide, narrow = (
        indexed(**{str(i): pair for i, pair in enumerate(zip(texts, spread, strict=True))}).search(
            "oak", vector=QUERY
        )
        for spread in (cosines, 1 - (1 - cosines) / 8)
    )
    assert {hit.id: hit.score for hit in wide} == approx({h.id: h.score for h in narrow}, abs=1e-5)


@pytest.mark.parametrize(
    ("code", "query"),
    [("ZX-41", "ZX-41"), ("2026012345", "where has my parcel 2026012345 got to")],
)
def test_a_code_comes_first_though_dense_ranks_it_last(code, query):
    others = {f"n{i}": (f"where a parcel got to {i}", 0.99 - i / 1000) for i in range(60)}
    [best, *_] = indexed(a=(f"row {code}", -0.9), **others).search(query, 3, vector=QUERY)
    assert (best.id, best.trace["fusion"]["exact"]) == ("a", True)
    assert best.trace["dense"] == {"rank": None, "score": approx(-0.9)}


def test_a_stray_match_does_not_beat_meaning_across_languages():
    others = {f"n{i}": (f"filler text {i}", 0.3) for i in range(30)}
    index = indexed(meant=("saving memory", 0.6), stray=("GPU prices", 0.35), **others)
    [best, *_] = index.search("怎样在微调大模型的时候降低 GPU 显存的消耗", vector=QUERY)
    assert best.id == "meant"
    assert index.search("GPU", vector=QUERY, fusion="rrf")[0].id == "stray"


@pytest.mark.parametrize("rule", [Auto, RRF, Linear])
@pytest.mark.parametrize(("off", "left"), [("bm25", "dense"), ("dense", "bm25")])
async def test_a_weight_of_zero_leaves_the_other_legs_order(rule, off, left):
    trees = {
        "a": "oak oak elm",
        "b": "oak ash yew",
        "c": "fir",
        "d": "elm elm",
        "e": "oak",
        "f": "oak elm x1 y z",
    }
    index = indexed(**{id: (text, i / 10) for i, (id, text) in enumerate(trees.items())})
    query, options = "oak elm", {"vector": QUERY, "fusion": rule(weights={off: 0})}
    expected = ids(index.search(query, mode=left, vector=QUERY))
    assert (
        ids(index.search(query, **options))
        == ids(await index.asearch(query, **options))
        == expected
    )


@pytest.mark.parametrize(
    ("query", "answer", "stray"),
    [
        ("保护病人隐私的机器学习", "Federated learning in hospitals", "用机器学习识别水稻的病害"),
        ("machine learning for patients", "医院之间的联邦学习", "machine learning for rice"),
        ("การเรียนรู้ของเครื่อง", "Federated learning in hospitals", "เครื่องซักผ้า"),
    ],
)
def test_chance_matches_do_not_pass_a_closer_document_in_another_script(query, answer, stray):
    index = indexed(answer=(answer, 0.6), stray=(stray, 0.55), far=(f"{answer} 2", 0.5))
    hits = index.search(query, vector=QUERY)
    assert ids(hits) == ["answer", "stray", "far"]
    assert [hit.trace["fusion"].get("other_script") for hit in hits] == [True, None, None]


def test_a_latin_name_inside_chinese_text_still_wins():
    index = indexed(
        named=("我们用 Kafka 传递订单消息", 0.55), near=("消息队列的选型", 0.6), far=("年假", 0.1)
    )
    assert ids(index.search("Kafka", vector=QUERY))[0] == "named"
