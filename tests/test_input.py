"""Odd input works, and wrong input is refused by name."""

import datetime
import random
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybrid_rag import Analyzer, Document, HybridIndex, HybridRagError, filters
from tests.fakes import Scorer, WordEmbedder, ids

ODD = [
    "",
    " \n\t",
    "the of and",
    "?!…，。",
    "\0",
    "a\0b",
    "\ud800",
    "\udc00\ud800",
    "🙂👨‍👩‍👧",
    "'; --%_",
]


@pytest.fixture
def index():
    index = HybridIndex(embedder=WordEmbedder(8))
    index.add([Document("oak", id="a", metadata={"n": 1})])
    return index


@pytest.mark.parametrize("text", ODD, ids=ascii)
def test_any_text_anywhere(text, tmp_path):
    fields = {"title": text, "source": text, "metadata": {text: text}, "payload": [text]}
    document = Document(text, id=f"{text}.", **fields)
    with HybridIndex(tmp_path, embedder=WordEmbedder(8)) as index:
        index.add([document, "oak"])
    index = HybridIndex(tmp_path, embedder=WordEmbedder(8))
    assert list(index.documents({text: text})) == index.get([document.id]) == [document]
    hits = index.search(text, 50, rerank=Scorer(), filter={"$source": text})
    assert ids(hits) == [document.id] * bool(text.strip())
    assert index.delete(source=text) == 1


def test_empty_lists_do_nothing(index):
    assert index.add([]) == index.add([], vectors=[]) == index.replace("s", []) == []
    assert index.get([]) == index.search_batch([]) == list(index.search("oak", 0)) == []
    assert len(index) == 1


def test_a_whole_page_as_the_query(index):
    assert ids(index.search(" ".join(f"word{i} 第{i}条 oak" for i in range(2000)))) == ["a"]


def test_numpy_and_pandas_values(index):
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame({"text": ["elm", "ash"], "day": pd.to_datetime(["2025-03-01", None])})
    table["n"] = pd.array([2, None], "Int64")
    rows = [
        Document(row["text"], id=row["text"], metadata=dict(row)) for _, row in table.iterrows()
    ]
    index.add(np.array(rows, object))
    assert index.get(table["text"])[1].metadata == {"text": "ash", "day": None, "n": None}
    wanted = {"day": {"$gte": datetime.date(2025, 1, 1)}, "n": {"$in": np.arange(3)}}
    assert ids(index.search(np.str_("elm"), np.int64(5), filter=wanted)) == ["elm"]
    assert index.count({"n": Decimal(2)}) == 1
    assert len(index.add(table["text"])) == 2
    with pytest.raises(HybridRagError, match="columns"):
        index.add(table)


def nested(wrap, depth):
    value = {"n": 1}
    for _ in range(depth):
        value = wrap(value)
    return value


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda index: index.add(None), "must be a list"),
        (lambda index: index.add({"a": "oak"}), "must be a list"),
        (lambda index: index.add(Document("elm")), "brackets"),
        (lambda index: index.add(["elm", None]), "position 1"),
        (lambda index: index.add(["elm", b"ash"]), "bytes"),
        (lambda index: index.add([Document("elm", metadata={"n": 10**5000})]), "metadata.n"),
        (lambda index: index.add([Document("elm", metadata={"n": b"1"})]), "metadata.n"),
        (lambda index: index.add([Document("elm", payload=nested(lambda v: [v], 9999))]), "deep"),
        (lambda index: index.add(["elm"], vectors=[[1e300] * 8]), "infinity"),
        (lambda index: index.add(["elm"], vectors=[[10**400] * 8]), "numbers"),
        (lambda index: index.add(["elm", "ash"], vectors=[[1] * 8, [1]]), "one size"),
        (lambda index: index.add(["elm"], vectors=[1] * 8), "shape"),
        (lambda index: index.replace(None, ["elm"]), "source"),
        (lambda index: index.replace("s", [Document("elm", source="t")]), "source"),
        (lambda index: index.get("a"), "must be a list"),
        (lambda index: index.delete([1]), "strings"),
        (lambda index: index.delete(filter="n = 1"), "dict"),
        (lambda index: index.delete(filter={"n": {"$near": 1}}), r"\$near"),
        (lambda index: index.delete(filter=nested(lambda v: {"$not": v}, 9999)), "deep"),
        (lambda index: index.search(None), "string"),
        (lambda index: index.search("oak", k="3"), "k must be"),
        (lambda index: index.search("oak", k=10**10), "k must be"),
        (lambda index: index.search("oak", filter=[]), "dict"),
        (lambda index: index.reembed(None), "embedder"),
        (lambda index: index.reembed(7), "embedder"),
        (lambda index: index.backup(None), "path"),
        (lambda index: HybridIndex(["oak"]), "add"),
        (lambda index: HybridIndex("a\0b"), "Cannot keep"),
        (lambda index: HybridIndex(__file__), "Cannot keep"),
    ],
)
def test_wrong_input_is_named_and_changes_nothing(index, call, cause):
    with pytest.raises(HybridRagError, match=cause):
        call(index)
    assert [document.id for document in index] == ["a"]


def test_a_document_edited_into_a_bad_one_is_reported_by_position_and_id(index):
    documents = [Document(f"elm {i}", id=f"d{i}") for i in range(300)]
    documents[299].metadata["f"] = print
    with pytest.raises(HybridRagError, match=r"Nothing was written.*position 299.*'d299'"):
        index.add(documents)
    assert (len(index), index.embedder.documents) == (1, ["oak"])


def test_only_an_id_is_in_an_index(index):
    assert [item in index for item in ("a", {"$ne": "b"}, None, 1)] == [True, False, False, False]


@pytest.mark.parametrize("seed", range(4))
def test_fuzz_of_the_analyzer(seed):
    rng, analyzer = random.Random(seed), Analyzer(words=["A/B实验"], synonyms=[["年假", "PTO"]])
    pieces = [*ODD, *"aZ9_-./+#'’·ßİﬃ报銷ｶﾞกี\u0301\u200d\ufeff", "A/B实验", "PTO", "1,000", "v1.2"]
    for _ in range(150):
        chosen = [*rng.sample(pieces, 4), chr(rng.randrange(0x110000)), chr(rng.randrange(0x3400))]
        text = "".join(rng.choices(chosen, k=rng.choice([3, 20, 300])))
        terms = analyzer(text)
        assert all(type(term) is str and term.strip() for term in terms), ascii(text)
        assert len(terms) <= 8 * len(text)


KEYS = "n", "n.m", "", "$id", "$and", "$or", "$not", "$eq", "$in", "$all", "$gt", "$contains", "$x"
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary() | st.dates(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*KEYS, None, 1]), inner, min_size=1, max_size=2)
    ),
    max_leaves=8,
)


@settings(max_examples=200)
@given(anything)
def test_fuzz_of_the_filter_parser(spec):
    try:
        parsed = filters.parse(spec)
    except HybridRagError:
        return
    assert (parsed is None) == (spec is None)
    assert filters.matches(parsed, Document("oak", metadata={"n": [1, "x", {"m": None}]})) in (0, 1)
