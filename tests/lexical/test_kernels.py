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
