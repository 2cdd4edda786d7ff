import json
from copy import deepcopy

import numpy as np
import pytest
from pytest import approx

from hybrid_rag import Document, HybridIndex, Ranking, Request, Rerank
from hybrid_rag.errors import InputError, ModelError
from tests.fakes import Scorer, WordEmbedder, ids


def reranked(first, model, **options):
    """`first` and `model` give each text's score in the first stage and from the model."""
    ranking = Ranking.of(Request("q"), [(Document(id, id=id), s) for id, s in first.items()])
    return Rerank(Scorer(lambda _, text: model[text]), **options).run([ranking])[0].top()


def index_of(embedder=None, **texts):
    index = HybridIndex(embedder=embedder)
    index.add(Document(text, id=id, metadata={"n": [1]}) for id, text in texts.items())
    return index


def test_the_blend_is_a_weighted_sum_of_z_scores():
    # Two values have the z-scores 1 and -1, so the sums are 0.75 - 0.25 and its opposite.
    hits = reranked({"a": 0.03, "b": 0.02}, {"a": -7, "b": 9}, blend=0.25)
    assert [(hit.id, hit.score) for hit in hits] == [("a", approx(2 / 3)), ("b", approx(1 / 3))]


@pytest.mark.parametrize(
    ("query", "mode", "judged"),
    [("oak", "hybrid", 2), ("橡树", "hybrid", 6), ("oak", "bm25", 6), ("oak", "dense", 6)],
)
def test_a_range_of_depths_is_shallow_where_both_legs_worked(query, mode, judged):
    index = index_of(WordEmbedder(), **{f"d{i}": f"oak w{i}" for i in range(8)})
    hits = index.search(query, mode=mode, rerank=Rerank(Scorer(), depth=(2, 6)))
    assert len(hits) == 8
    assert sum("model_score" in hit.trace["rerank"] for hit in hits) == judged
    assert all(hit.trace["rerank"]["past_depth"] for hit in hits[judged:])


def test_only_the_default_model_has_a_range_of_depths():
    stages = Rerank(), Rerank(min_score=0.1), Rerank("another"), Rerank(blend=1)
    assert [stage.depth for stage in stages] == [(5, 10), 10, 10, 30]
    assert Rerank("cross-encoder/mmarco-mMiniLMv2-L12-H384-v1").depth == (5, 10)
    with pytest.raises(InputError, match="depth must be at least 5"):
        Rerank(depth=(5, 4))


def test_the_model_settles_a_near_tie_but_does_not_overturn_a_clear_lead():
    first, model = {"a": 0.9, "b": 0.51, "c": 0.5}, {"a": 0, "b": 1, "c": 2}
    assert ids(reranked(first, model)) == ["a", "c", "b"]


@pytest.mark.parametrize(("query", "best"), [("oak", "a"), ("橡树", "b")])
def test_the_model_counts_more_where_the_corpus_lacks_the_querys_words(query, best):
    index = HybridIndex(embedder=None)
    index.add([Document("oak", id="a"), Document("elm", id="b")], vectors=[[1, 0], [0, 1]])
    model = Scorer(lambda _, text: text == "elm")
    assert index.search(query, vector=[1, 0], rerank=model)[0].id == best


def test_a_blend_of_one_gives_the_models_own_scores_and_cuts_by_them():
    first, model = {"a": 0.03, "b": 0.02}, {"a": 0.1, "b": 0.9}
    [hit] = reranked(first, model, blend=1, min_score=0.5)
    assert (hit.id, hit.score) == ("b", approx(0.9))


@pytest.mark.parametrize("blend", [0.3, 1])
@pytest.mark.parametrize("last", [-4, 0, 0.5])
def test_hits_past_the_depth_follow_in_their_old_order(blend, last):
    first = {"d": 4, "c": 3, "b": 2, "a": 1}
    hits = reranked(first, {"d": 1, "c": last}, depth=2, blend=blend)
    assert ids(hits) == ["d", "c", "b", "a"]
    assert blend == 1 or all(0 < hit.score < 1 for hit in hits)


def test_min_score_drops_what_the_model_has_not_judged():
    assert ids(reranked({"a": 2, "b": 1}, {"a": 1}, depth=1, min_score=0.5)) == ["a"]
    assert reranked({"a": 2, "b": 1}, {"a": 0.2, "b": 0.4}, min_score=0.5) == []


def test_negative_scores_and_two_columns():
    first = {"a": 2, "b": 1}
    assert ids(reranked(first, {"a": -9, "b": -2}, blend=1)) == ["b", "a"]
    assert ids(reranked(first, {"a": [0.8, 0.2], "b": [0.1, 0.9]}, blend=1)) == ["b", "a"]


@pytest.mark.parametrize("score", [np.nan, [1, 2, 3]])
def test_unusable_scores_are_an_error(score):
    with pytest.raises(ModelError, match="one finite score"):
        reranked({"a": 1}, {"a": score})


@pytest.mark.parametrize("embedder", [None, WordEmbedder()], ids=["bm25", "hybrid"])
def test_an_exact_match_stays_on_top_and_passes_min_score(embedder):
    index = index_of(embedder, a="ERR_5021 timeout", b="ERR_5012 timeout", c="ERR timeout")
    model = Scorer(lambda _, text: -9 if "5021" in text else 9)
    assert index.search("ERR_5021", rerank=Rerank(model, blend=0.9, min_score=0))[0].id == "a"
    assert index.search("ERR_5021", rerank=Rerank(model, blend=1))[-1].id == "a"


@pytest.mark.parametrize("embedder", [None, WordEmbedder()], ids=["bm25", "hybrid"])
def test_the_end_of_a_long_document_is_scored(embedder):
    index = index_of(embedder, a="filler words. " * 1000 + "the fuse is 13 A", b="a rating")
    model = Scorer(lambda _, text: "13 A" in text)
    best = index.search("fuse rating", rerank=Rerank(model, blend=1))[0]
    assert (best.id, best.score, best.passage[-16:]) == ("a", 1, "the fuse is 13 A")
    assert len(best.passage) < 1500


def test_no_candidates_no_model():
    assert index_of(a="oak").search("elm", rerank="no/such-model") == []


def test_a_batch_is_one_call_and_equals_single_searches():
    index, model = index_of(WordEmbedder(), a="oak tree", b="elm tree", c="oak table"), Scorer()
    queries = ["oak", "elm tree", "table"]
    singles = [index.search(query, rerank=model) for query in queries]
    assert index.search_batch(queries, rerank=model) == singles


def test_hits_are_plain_and_independent():
    index = index_of(WordEmbedder(), a="oak tree", b="elm tree")
    hits = index.search("oak", rerank=Scorer())
    before = deepcopy(list(hits))
    assert json.loads(json.dumps(hits[0].trace))["rerank"]["model_score"] == 1
    hits[0].metadata["n"].append(2)
    assert hits[1] == before[1]
    assert index.search("oak", rerank=Scorer()) == before


@pytest.mark.parametrize("options", [{"depth": 0}, {"blend": 2}, {"min_score": "1"}, {"model": 3}])
def test_bad_arguments(options):
    with pytest.raises(InputError):
        Rerank(**options)
