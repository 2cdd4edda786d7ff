import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hybrid_rag import Document, HybridIndex, filters
from hybrid_rag.errors import FilterError
from tests.fakes import WordEmbedder, ids

every_mode = pytest.mark.parametrize("mode", ["hybrid", "bm25", "dense"])

METADATA = {
    "a": {"s": "old", "p": 0.5, "ok": True, "day": "2025-03-01", "tags": ["u", "v"], "n": 1},
    "b": {"s": "new", "p": 2, "ok": False, "day": "2023-01-01", "n": 1.0, "who": {"age": 3}},
    "c": {"s": None, "ok": 1, "n": True, "who.age": 9, "tags": []},
    "d": {"who": [{"age": 3}, {"age": 5}], "p": "high"},
}


@pytest.fixture(scope="module")
def index():
    index = HybridIndex(embedder=WordEmbedder())
    index.add(
        [
            Document("refund policy", id=id, metadata=data, source=id * 2)
            for id, data in METADATA.items()
        ]
    )
    return index


@every_mode
@pytest.mark.parametrize(
    ("filter", "expected"),
    [
        ({}, "abcd"),
        ({"s": "old"}, "a"),
        ({"s": "other"}, ""),
        ({"s": {"$in": []}}, ""),
        ({"s": {"$ne": "old"}}, "bcd"),
        ({"s": {"$nin": ["old", "new"]}}, "cd"),
        ({"s": None}, "cd"),
        ({"s": {"$exists": True}}, "abc"),
        ({"s": {"$contains": "ol"}}, "a"),
        ({"s": {"$icontains": "OL"}}, "a"),
        ({"p": 0.5}, "a"),
        ({"p": {"$gt": 0.5, "$lte": np.int64(2)}}, "b"),
        ({"p": {"$not": {"$gt": 1}}}, "acd"),
        ({"ok": True}, "a"),
        ({"ok": False}, "b"),
        ({"n": 1}, "ab"),
        ({"day": {"$gt": "2024-01-01"}}, "a"),
        ({"day": {"$lt": datetime.date(2024, 1, 1)}}, "b"),
        ({"tags": "u"}, "a"),
        ({"tags": ["u", "v"]}, "a"),
        ({"tags": {"$all": ["v", "u"]}}, "a"),
        ({"tags": {"$ne": "u"}}, "bcd"),
        ({"who.age": 3}, "bd"),
        ({"who.age": {"$gt": 4}}, "cd"),
        ({"$or": [{"s": "old"}, {"p": 2}], "$not": {"ok": True}}, "b"),
        ({"$or": []}, ""),
        ({"$id": {"$in": ["a", "d"]}, "$source": {"$ne": "dd"}}, "a"),
    ],
)
def test_meaning(index, mode, filter, expected):
    assert "".join(ids(index.search("refund", mode=mode, filter=filter))) == expected
    assert index.count(filter) == len(expected)


@every_mode
@pytest.mark.parametrize("kept", [1, 40, 300])
def test_filter_first_then_cut(mode, kept):
    index = HybridIndex(embedder=WordEmbedder())
    index.add([Document("refund", id=f"y{i}", metadata={"t": "y"}) for i in range(500)])
    index.add(
        [Document(f"refund policy w{i}", id=f"x{i}", metadata={"t": "x"}) for i in range(kept)]
    )
    hits = index.search("refund", 5, mode=mode, filter={"t": "x"})
    assert [hit.metadata for hit in hits] == [{"t": "x"}] * min(5, kept)


def nested(depth):
    return {"a": 1} if depth == 0 else {"$not": nested(depth - 1)}


@pytest.mark.parametrize(
    ("filter", "cause"),
    [
        ({"t": {"$near": 1}}, r"\$near"),
        ({"t": {"gte": 1}}, "'gte'"),
        ({"t": {">=": 1}}, "'>='"),
        ({"$nor": []}, r"\$nor"),
        ({"t": {"$in": "x"}}, "a list"),
        ({"t": {"$gt": None}}, "a number"),
        ({"t": {"$gt": 1, "lt": 3}}, "lt"),
        ({"t": float("nan")}, "NaN"),
        ({"$and": []}, "one or more"),
        ({"$or": [{}]}, "empty"),
        ({"t": object()}, "object"),
        ("year > 3", "dict"),
        (nested(100), "nested"),
    ],
)
def test_what_cannot_be_understood_is_an_error(index, filter, cause):
    with pytest.raises(FilterError, match=cause):
        index.search("refund", filter=filter)


words = st.sampled_from(["s", "p", "ok", "tags", "who.age", "$id", "$source", "old", "u", "a"])
operators = st.sampled_from(
    [
        "$eq",
        "$ne",
        "$gt",
        "$lte",
        "$in",
        "$nin",
        "$all",
        "$exists",
        "$contains",
        "$and",
        "$or",
        "$not",
    ]
)
anything = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | st.floats() | words,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(words | operators, inner, max_size=2)
    ),
)


@given(st.dictionaries(words | operators, anything, max_size=2))
def test_any_filter_is_refused_or_selects_what_its_definition_does(index, filter):
    try:
        parsed = filters.parse(filter)
    except FilterError:
        return
    assert list(index.documents(filter)) == [d for d in index if filters.matches(parsed, d)]
