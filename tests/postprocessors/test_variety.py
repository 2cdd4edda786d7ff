import numpy as np
import pytest
from langchain_core.vectorstores.utils import maximal_marginal_relevance

from hybrid_rag import MMR, RRF, Document, Gather, HybridIndex, HybridRagError, PerSource
from tests.fakes import ids
from tests.toolkit import Fixed, indexed, scores


def with_vectors(vectors):
    index = HybridIndex(embedder=None)
    index.add([Document("text", id=str(i)) for i in range(len(vectors))], vectors=vectors)
    return index


@pytest.mark.parametrize("relevance", [0, 0.3, 0.5, 0.8, 1])
def test_mmr_picks_what_langchain_picks(relevance):
    query, *vectors = np.random.default_rng(0).standard_normal((21, 8))
    hits = (with_vectors(vectors).dense >> MMR(relevance)).search("", 20, vector=query)
    assert list(map(int, ids(hits))) == maximal_marginal_relevance(query, vectors, relevance, 20)


@pytest.mark.parametrize("scale", [0.001, 1, 1000])
def test_mmr_weighs_any_scale_of_scores_alike(scale):
    index = with_vectors([[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 0]])
    given = zip(index, (10, 9, 7, 2, 0), strict=True)
    legs = Gather(dense=index.dense, own=Fixed(*((d, score * scale) for d, score in given)))

    class Own(RRF):
        def fuse(self, legs, weights):
            return legs["own"]

    # After 0, the margins are 0.7 * 0.9 - 0.3 = 0.33 for its twin, then 0.49, 0.14 and -0.3.
    hits = (legs >> Own() >> MMR(0.7)).search("", vector=[1, 0, 0])
    assert ids(hits) == ["0", "2", "1", "3", "4"]
    assert [hit.trace["mmr"]["similarity"] for hit in hits] == [None, 0, 1, 0, 1]


def test_hits_past_mmrs_depth_follow():
    index = with_vectors([[9, 1, 0], [9, 1.1, 0], [9, 0, 5], [1, 9, 0]])
    hits = (index.dense >> MMR(0.2, depth=3)).search("", vector=[1, 0, 0])
    assert scores(hits) == {"0": 1, "2": 1 / 2, "1": 1 / 3, "3": 1 / 4}


def test_mmr_needs_vectors():
    chain = indexed(a="text").bm25 >> MMR()
    assert chain.search("nothing") == []
    with pytest.raises(HybridRagError, match="this index has none"):
        chain.search("text")


def test_per_source_keeps_the_best_of_each_and_all_without_one():
    sources = ["a", "a", None, "a", "b", None]
    leg = Fixed(*((Document("", id=str(i), source=s), -i) for i, s in enumerate(sources)))
    assert ids((leg >> PerSource()).search("")) == ["0", "2", "4", "5"]
    hits = (leg >> PerSource(2)).search("", 4)
    assert scores(hits) == {"0": 0, "1": -1, "2": -2, "4": -4}
    assert [hit.trace["per_source"]["place"] for hit in hits] == [1, 2, 1, 1]


def test_per_source_groups_by_any_json_value():
    values = [["x"], ["x"], 1, True, 1.0, {"a": 1}]
    leg = Fixed(
        *((Document("", id=str(i), metadata={"m": {"n": v}}), -i) for i, v in enumerate(values))
    )
    assert ids((leg >> PerSource(key="m.n")).search("")) == ["0", "2", "3", "5"]
    with pytest.raises(HybridRagError, match="n must be at least 1"):
        PerSource(0)


@pytest.mark.parametrize("stage", [PerSource(), PerSource(key="source")])
def test_a_source_in_the_metadata_counts_as_langchain_has_it(stage):
    leg = Fixed(
        (Document("", id="a", metadata={"source": "manual"}), 4),
        (Document("", id="b", metadata={"source": "manual"}), 3),
        (Document("", id="c", source="forum"), 2),
        (Document("", id="d", source="forum"), 1),
    )
    assert ids((leg >> stage).search("any")) == ["a", "c"]
