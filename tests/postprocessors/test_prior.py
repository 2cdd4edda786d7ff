import pytest
from pytest import approx

from hybrid_rag import RRF, Document, Gather, HybridIndex, HybridRagError, Prior
from tests.fakes import WordEmbedder, ids
from tests.toolkit import Fixed, scores


def leg(**hits):
    return Fixed(
        *((Document(id, id=id, metadata={"quality": q}), score) for id, (score, q) in hits.items())
    )


@pytest.mark.parametrize("scale", [0.001, 1, 1000])
def test_the_blend_is_the_same_on_any_scale(scale):
    found = leg(a=(10 * scale, 0), b=(9.6 * scale, 1), c=(2 * scale, None))
    hits = (found >> Prior()).search("")
    assert ids(hits) == ["b", "a", "c"]
    assert scores(hits) == approx({"b": 0.9 * 7.6 / 8 + 0.1, "a": 0.9, "c": 0.1 * 0.5})
    assert hits[0].trace["prior"] == approx(
        {"rank": 1, "score": 0.955, "scaled": 0.95, "prior": 1, "beta": 0.1}
    )


def test_two_hits_alone_swap_only_if_they_nearly_tie():
    assert ids((leg(a=(3.01, 0), b=(3, 1)) >> Prior()).search("")) == ["b", "a"]
    assert ids((leg(a=(3.3, 0), b=(3, 1)) >> Prior()).search("")) == ["a", "b"]
    assert ids((leg(a=(0, 0), b=(0, 1)) >> Prior()).search("")) == ["b", "a"]
    assert ids((leg(a=(-3, 0), b=(-9, 1)) >> Prior()).search("")) == ["a", "b"]


def test_it_does_not_swamp_rrf():
    found = leg(**{f"d{n:02}": (-n, n == 20) for n in range(1, 51)})
    hits = (Gather(one=found) >> RRF() >> Prior()).search("", 50)
    # 1/80 + (1/61 - 1/110) / 9 = 1/75.1, so the twentieth passes those from the sixteenth on.
    assert ids(hits).index("d20") + 1 == 16


def test_a_function_or_a_nested_key():
    found = Fixed(*((Document(id, id=id, metadata={"a": {"b": b}}), 1) for id, b in ["x0", "y1"]))
    assert ids((found >> Prior(lambda d: int(d.metadata["a"]["b"]))).search("")) == ["y", "x"]
    with pytest.raises(HybridRagError, match="prior of 'x' must be a number, not '0'"):
        (found >> Prior("a.b")).search("")


def test_an_exact_match_stays_on_top():
    index = HybridIndex(embedder=WordEmbedder())
    index.add([Document(f"disk ERR_{n}", id=str(n)) for n in (5012, 5021)])
    chain = index.pipeline() >> Prior(lambda document: document.id == "5012", beta=0.9)
    assert ids(chain.search("disk ERR_5021")) == ["5021", "5012"]


def test_bad_input():
    with pytest.raises(HybridRagError, match="prior of 'a' must be from 0 to 1, not 250"):
        (leg(a=(1, 250)) >> Prior()).search("")
    with pytest.raises(HybridRagError, match="key or a function"):
        Prior(0.1)
    with pytest.raises(HybridRagError, match="beta"):
        Prior(beta=2)
