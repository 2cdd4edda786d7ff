"""A filter selects on Qdrant what it selects when embedded."""

import math
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybrid_rag import Analyzer, Document, HybridIndex, Query, filters
from hybrid_rag.analysis.schema import Schema
from hybrid_rag.errors import FilterError
from hybrid_rag.stores.qdrant import filtering, searches, tags
from tests.fakes import ids
from tests.stores.qdrant.backends import QDRANTS, opener

NUMBERS = [0, -0.0, 1, 1.0, 1.5, -2, 2**53, 2**53 + 1, float(2**53), 10**300, -math.inf, 1e-320]
STRINGS = ["", "1", "a", "A", "apple pie", "apple tart", "é", "中", "\ud800", "a\x00", "2024"]
STRINGS += ["2024-01-31", "2024-01-31T00:00:00", "2024-01-31T00:00:00+00:00", "2024-01-31 09"]
keys = st.sampled_from(["a", "b", "a.b", "a b", ""])
ordered = st.sampled_from(NUMBERS + STRINGS)
values = st.recursive(
    ordered | st.sampled_from([None, True, False]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=4,
)
tests = st.one_of(
    st.dictionaries(st.sampled_from(["$eq", "$ne"]), values, min_size=1, max_size=1),
    st.dictionaries(
        st.sampled_from(["$in", "$nin", "$all"]),
        st.lists(values, max_size=3),
        min_size=1,
        max_size=1,
    ),
    st.dictionaries(
        st.sampled_from(["$gt", "$gte", "$lt", "$lte"]), ordered, min_size=1, max_size=2
    ),
    st.dictionaries(
        st.sampled_from(["$exists", "$isArray"]), st.booleans(), min_size=1, max_size=1
    ),
    st.dictionaries(
        st.sampled_from(["$contains", "$icontains"]),
        st.sampled_from(STRINGS),
        min_size=1,
        max_size=1,
    ),
)
specs = st.recursive(
    st.dictionaries(keys | st.sampled_from(["$id", "$source"]), tests, min_size=1, max_size=1),
    lambda inner: (
        st.fixed_dictionaries({"$not": inner})
        | st.fixed_dictionaries({"$or": st.lists(inner, max_size=3)})
        | st.fixed_dictionaries({"$and": st.lists(inner, min_size=1, max_size=2)})
    ),
    max_leaves=3,
)


def corpus():
    plain = [*NUMBERS, *STRINGS, None, True, False, [], {}, [[]], [None], [1, "a"], [0, 2], [[1]]]
    shapes = [lambda v: {"b": v}, lambda v: {"a.b": v, "a": {"b": 1}}, lambda v: {"a": [{"b": v}]}]
    shapes += [lambda v: {"a b": [v, 1.5]}, lambda v: {"": {"": v}, "$source": "a"}]
    metadata = [{}, *({"a": v} for v in plain), *(shapes[i % 5](v) for i, v in enumerate(plain))]
    return [
        Document("cat", id=str(i), metadata=each, source=[None, "a", "2024"][i % 3])
        for i, each in enumerate(metadata)
    ]


@pytest.fixture(scope="module", params=QDRANTS)
def both(request):
    with opener(request.param, None) as make, HybridIndex(embedder=None) as embedded:
        remote = make(embedder=None)
        remote.add(corpus())
        embedded.add(corpus())
        yield remote, embedded


@settings(max_examples=100)
@given(spec=specs)
def test_both_stores_select_the_same_documents(both, spec):
    remote, embedded = both
    wanted = sorted(ids(embedded.documents(spec)))
    assert sorted(ids(remote.documents(spec))) == wanted
    assert remote.count(spec) == len(wanted)
    assert ids(remote.search("cat", 3, filter=spec, candidates=3)) == wanted[:3]


@pytest.mark.parametrize("operator", ["$gt", "$lte", "$eq"])
def test_every_boundary_is_counted_right(both, operator):
    remote, embedded = both
    for operand in NUMBERS + STRINGS:
        spec = {"a": {operator: operand}}
        assert remote.count(spec) == embedded.count(spec), spec


@given(
    st.lists(
        st.text("0129-T: az\0中", max_size=22)
        | st.datetimes().map(lambda d: d.isoformat())
        | st.dates().map(str)
    )
)
def test_ranks_follow_the_order_of_strings(texts):
    texts = sorted({*texts, *(text[:19] for text in texts), *(text + "\0" for text in texts)})
    ranks = list(map(tags.rank_of, texts))
    for (low, low_is_exact), (high, high_is_exact) in pairwise(ranks):
        assert low < high if low_is_exact or high_is_exact else low <= high


def test_common_filters_need_no_work_from_the_client():
    translator = filtering.Translator(
        Schema(Analyzer()), lambda id: 1, lambda field: True, all_tagged=True
    )
    spec = {"a": True, "b": {"$nin": [1.5, None]}, "c": {"$gt": 2020}, "d": {"$lte": "2024-01-31"}}
    words = Query.parse("+cat -dog title:(oak OR ERR_5021)").constraint
    surely, maybe = translator.bounds(filters.parse({**spec, "$source": "x", "$id": "y"}, words))
    assert surely == maybe and not isinstance(surely, bool)


def test_a_search_that_the_client_cannot_finish_is_an_error(both, monkeypatch):
    monkeypatch.setattr(searches, "MOST_REJECTED", 5)
    with pytest.raises(FilterError, match="cannot run all of this filter"):
        both[0].search("cat", 1, candidates=1, filter={"a": {"$contains": "nowhere"}})
