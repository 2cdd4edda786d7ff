import math
from datetime import date

import pytest
from pytest import approx

from hybrid_rag import Document, HybridIndex, HybridRagError
from hybrid_rag.signals import Authority, Length, Recency, structure, with_quality
from tests.fakes import WordEmbedder


def test_length_is_a_gaussian_around_the_mean():
    length = Length.of([Document("x" * 10), Document("x" * 30)])
    assert length == Length(20, 10)
    assert [length(Document("x" * n)) for n in (20, 30, 0)] == approx(
        [1, *map(math.exp, (-0.5, -2))]
    )
    assert Length.of([Document("same")])(Document("same")) == 1


@pytest.mark.parametrize(
    ("text", "thirds"),
    [
        ("Plain, with a #tag, a | and\n---\na rule.", 0),
        ("## 安装\n文字", 1),
        ("```sh\n# a comment\n```", 1),
        ("a | b\r\n--- | ---\r\n1 | 2", 1),
        ("# Title\n```\ncode\n```\n| a |\n|:---|\n", 3),
        ("<h2>Title</h2><pre>code</pre><table class='x'>", 3),
    ],
)
def test_structure(text, thirds):
    assert structure(Document(text)) == thirds / 3


def test_authority_takes_the_first_pattern_that_matches():
    authority = Authority({"docs/old/*": 0.2, "docs/*": 1})
    sources = ["docs/old/a.md", "docs/b.md", "forum/c", None]
    assert [authority(Document("", source=source)) for source in sources] == [0.2, 1, None, None]
    assert Authority({"staff": 0.9}, "by")(Document("", metadata={"by": "staff"})) == 0.9
    assert Authority({"docs/*": 0.9})(Document("", metadata={"source": "docs/a"})) == 0.9


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (date(2024, 7, 2), 0.25),
        ("2024-07-12T08:00:00+08:00", 0.5),
        (2024, 0.25),
        (20240712, 0.5),
        (2024.0, 0.25),
        ("2024-07", 0.5**0.7),
        (1_720_742_400, 0.5),  # 2024-07-12
        ("2030-01-01", 1),
        (None, None),
    ],
)
def test_recency_halves(value, expected):
    recency = Recency("date", half_life=10, now="2024-07-22")
    assert recency(Document("", metadata={"date": value})) == approx(expected)


def test_quality_is_a_weighted_mean_that_is_stored_without_embedding_again():
    embedder = WordEmbedder()
    index = HybridIndex(embedder=embedder)
    before = index.add([Document("# A", source="docs/a"), Document("b")])
    embedder.documents.clear()
    assert index.add(with_quality(index, {structure: 3, Authority({"docs/*": 1}): 1})) == before
    assert [d.metadata["quality"] for d in index.get(before)] == approx([(1 + 1) / 4, 0.5 / 4])
    assert (len(index), embedder.documents) == (2, [])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: with_quality([], [structure]), "maps each function"),
        (lambda: with_quality([], {}), "above 0"),
        (lambda: with_quality(["text"], {structure: 1}), "not a str"),
        (lambda: with_quality([Document("", id="a")], {lambda d: 7: 1}), "signal of 'a'"),
        (lambda: Length.of([]), "at least one"),
        (lambda: Authority({"a": 2}), "authority of 'a'"),
        (lambda: Recency("d")(Document("", id="a", metadata={"d": "May"})), "d of 'a' must be"),
        (lambda: Recency("d")(Document("", metadata={"d": 1e30})), "ISO date"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(HybridRagError, match=message):
        call()
