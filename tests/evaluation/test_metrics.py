from math import log2

from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from hybrid_rag.evaluation import Judgments
from hybrid_rag.evaluation.metrics import measure

IDS = st.sampled_from(["a", "b", "a b", "文", "a\x00b", "\ud800", "z"])


def dcg(grades):
    return sum(max(grade, 0) / log2(rank + 1) for rank, grade in enumerate(grades, start=1))


@given(st.dictionaries(IDS, st.integers(-1, 3)), st.lists(IDS, unique=True), st.integers(1, 8))
def test_metrics_follow_their_definitions(grades, found, k):
    grades["z"] = 2
    ranks = [rank for rank, id in enumerate(found[:k], start=1) if grades.get(id, 0) > 0]
    ideal = dcg(sorted(grades.values(), reverse=True)[:k])
    values = measure(Judgments({"q": "text"}, {"q": grades}), {"q": found}, k)
    assert {metric: by_query["q"] for metric, by_query in values.items()} == approx(
        {
            "top1": float(1 in ranks),
            "mrr": 1 / ranks[0] if ranks else 0,
            "recall": len(ranks) / sum(grade > 0 for grade in grades.values()),
            "ndcg": dcg([grades.get(id, 0) for id in found[:k]]) / ideal,
        }
    )
