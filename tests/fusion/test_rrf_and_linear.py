import pytest
from pytest import approx

from hybrid_rag import RRF, HybridRagError, Linear, Ranking, Request


def fuse(rule, **legs):
    [fused] = rule.run([{name: Ranking(Request("q"), scores) for name, scores in legs.items()}])
    return list(fused.scores.items())


def test_reciprocal_ranks():
    assert fuse(RRF(), x={"a": 2, "b": 1}) == [
        ("a", approx(0.01639, abs=5e-6)),
        ("b", approx(0.01613, abs=5e-6)),
    ]
    assert fuse(RRF(), x={"a": 2}, y={"a": 9}) == [("a", approx(0.0328, abs=5e-5))]


def test_weighted_reciprocal_ranks():
    fused = fuse(RRF(k=10, weights={"y": 2}), x={"a": 2, "b": 1}, y={"b": 2, "c": 1})
    assert fused == [("b", approx(1 / 12 + 2 / 11)), ("c", approx(2 / 12)), ("a", approx(1 / 11))]


def test_linear_is_a_convex_sum_of_min_max_scores():
    legs = {"x": {"a": 30, "b": 20, "c": 10}, "y": {"b": 0.9, "d": 0.5}}
    fused = fuse(Linear(weights={"x": 2, "y": 3}), **legs)
    assert fused == [("b", approx(0.4 * 0.5 + 0.6)), ("a", approx(0.4)), ("c", 0), ("d", 0)]


@pytest.mark.parametrize("rule", [RRF(), Linear()])
def test_ties_go_by_id(rule):
    assert [id for id, _ in fuse(rule, x={"z": 1}, y={"a": 1})] == ["a", "z"]


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ({"sparse": 1}, "sparse"),
        ({"x": -1}, "at least 0"),
        ({"x": 0}, "above 0"),
        ([1], "by leg name"),
    ],
)
def test_bad_weights(weights, cause):
    with pytest.raises(HybridRagError, match=cause):
        fuse(RRF(weights=weights), x={"a": 1})
