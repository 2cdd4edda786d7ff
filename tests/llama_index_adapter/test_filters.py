import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from llama_index.core.vector_stores import FilterOperator, MetadataFilter, MetadataFilters
from llama_index.core.vector_stores.utils import build_metadata_filter_fn

from hybrid_rag.errors import FilterError
from llama_index_hybrid_rag import HybridVectorStore
from tests.llama_index_adapter.parts import ids, node, shop, where
from tests.places import PLACES

WORDS, NUMBERS = ["", "a", "ab", "AB", "b", "中文"], [0, 1, 2, -1]
VALUES = [*WORDS, *NUMBERS, 1.0, 0.5, True, False, None]
VALUES += [[], [""], ["a"], ["ab"], ["a", "b"], [1], [1, 2], [None], [True]]
METADATA = [{}] + [{"x": x, "y": VALUES[i * 7 % len(VALUES)]} for i, x in enumerate(VALUES)]

scalars = st.sampled_from([*WORDS, *NUMBERS, 0.5, 1.0])
lists = st.lists(st.sampled_from(WORDS), max_size=2) | st.lists(
    st.sampled_from(NUMBERS), max_size=2
)
OPERANDS = {
    **dict.fromkeys(["==", "!="], scalars | st.none() | st.sampled_from([[], ["a"], [1, 2]])),
    **dict.fromkeys([">", ">=", "<", "<=", "contains"], scalars),
    **dict.fromkeys(["in", "nin", "any", "all"], lists),
    **dict.fromkeys(["text_match", "text_match_insensitive"], st.sampled_from(WORDS)),
    "is_empty": st.none(),
}
leaves = st.one_of(
    st.builds(MetadataFilter, key=st.sampled_from("xy"), operator=st.just(name), value=values)
    for name, values in OPERANDS.items()
)


def groups(parts):
    conditions = st.sampled_from(["and", "or", "not"])
    return st.builds(MetadataFilters, filters=st.lists(parts, max_size=3), condition=conditions)


def theirs(filters, metadata):
    """LlamaIndex's own verdict, but with nesting, and with equality on a list's elements."""
    if isinstance(filters, MetadataFilters):
        verdicts = [theirs(part, metadata) for part in filters.filters]
        parts = [MetadataFilter(key="v", value=int(verdict)) for verdict in verdicts]
        return verdict_of(MetadataFilters(filters=parts, condition=filters.condition), {"v": 1})
    value, combine = metadata.get(filters.key), {"==": any, "in": any, "!=": all, "nin": all}
    tried = [value]
    if isinstance(value, list) and filters.operator in combine:
        tried += value
    alone = MetadataFilters(filters=[filters])
    return combine.get(filters.operator, any)(verdict_of(alone, {filters.key: v}) for v in tried)


def verdict_of(filters, metadata):
    return build_metadata_filter_fn(lambda _: metadata, filters)("id")


@pytest.fixture(scope="module", params=PLACES)
def store(request):
    store = HybridVectorStore(**PLACES[request.param])
    store.add([node(str(i), "text", **metadata) for i, metadata in enumerate(METADATA)])
    return store


def test_every_operator_is_tried():
    assert set(OPERANDS) == {operator.value for operator in FilterOperator}


@settings(max_examples=400)
@given(
    filters=leaves.map(lambda leaf: MetadataFilters(filters=[leaf]))
    | groups(leaves | groups(leaves))
)
def test_selects_what_llama_index_selects(store, filters):
    expected = {}
    for i, metadata in enumerate(METADATA):
        try:
            expected[str(i)] = theirs(filters, metadata)
        except TypeError:  # it cannot compare these types, so it has no verdict
            continue
    assume(expected)
    selected = ids(store.get_nodes(filters=filters))
    assert {id: id in selected for id in expected} == expected


@pytest.mark.parametrize("key", ["doc_id", "ref_doc_id", "document_id"])
def test_the_source_can_be_filtered_on_unless_metadata_has_that_key(key):
    store = HybridVectorStore()
    store.add([*shop(), node("own", "text", "lights", **{key: "mine"})])
    assert ids(store.get_nodes(filters=where(key, "lights"))) == ["lamp", "bulb"]
    assert ids(store.get_nodes(filters=where(key, "mine"))) == ["own"]


@pytest.mark.parametrize(
    "bad", [where("$id", "a"), where("x", [1], ">"), where("x", 1, "text_match"), "x"]
)
def test_a_filter_without_a_meaning_is_refused(store, bad):
    with pytest.raises(FilterError):
        store.get_nodes(filters=bad)
