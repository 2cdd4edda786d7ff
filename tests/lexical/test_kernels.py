import random

import pytest
from pytest import approx

from hybrid_rag import Document, HybridIndex, Request
from hybrid_rag.filters import parse
from tests import oracle

WORDS = [f"q{a}{b}" for a in "bcdfg" for b in "hjkmn"]


@pytest.mark.parametrize("k1", [0, 1.2])
def test_pruning_never_changes_the_best(k1):
    chance, odds = random.Random(0), [1 / rank**1.5 for rank in range(1, len(WORDS) + 1)]
    documents = [
        Document(" ".join(chance.choices(WORDS, odds, k=6)), id=f"{i:03}", metadata={"n": i % 3})
        for i in range(400)
    ]
    index = HybridIndex(embedder=None, k1=k1)
    index.add(documents)
    for _ in range(30):
        query, depth = " ".join(chance.choices(WORDS, k=6)), chance.choice([1, 3, 20])
        expected = oracle.bm25(documents, query, k1=k1)
        kept = sorted((s for id, s in expected.items() if int(id) % 3), reverse=True)
        [found] = index.bm25.run([Request(query, parse({"n": {"$ne": 0}}), depth)])
        assert list(found.scores.values()) == approx(kept[:depth])
        assert found.scores == approx({id: expected[id] for id in found.scores})


@pytest.mark.parametrize("settings", [{}, {"k1": 0}, {"title_weight": 0}])
def test_tables_of_common_terms_never_change_the_best(settings):
    chance, odds = random.Random(1), [1 / rank for rank in range(1, len(WORDS) + 1)]

    def words(most):
        return " ".join(chance.choices(WORDS, odds, k=chance.randint(1, most)))

    def document(i, most):
        return Document(words(most), id=f"{i:04}", title=words(2), metadata={"n": i % 3})

    documents = [document(i, 30) for i in range(3000)]
    index = HybridIndex(embedder=None, **settings)
    index.add(documents)
    for most in (30, 600, 600):  # the average length moves a little, and then a lot
        documents += [document(len(documents) + i, most) for i in range(10)]
        index.add(documents[-10:])
        for query, depth in [(words(6), chance.choice([1, 10, 50])) for _ in range(3)]:
            expected = oracle.bm25(documents, query, **settings)
            kept = sorted((s for id, s in expected.items() if int(id) % 3), reverse=True)
            [found] = index.bm25.run([Request(query, parse({"n": {"$ne": 0}}), depth)])
            assert list(found.scores.values()) == approx(kept[:depth], rel=1e-9)
            assert found.scores == approx({id: expected[id] for id in found.scores})
    assert index.store.snapshot().postings.segments[0].tables


def test_a_term_of_almost_no_weight_still_finds_its_documents():
    index = HybridIndex(embedder=None)
    index.add([Document("oak", id="a"), Document("elm", id="b")])
    [found] = index.bm25.run([Request("", terms={"oak": 1e100, "elm": 1e-100})])
    assert list(found.scores) == ["a", "b"]
