import numpy as np
import pytest

from hybrid_rag import Cascade, Document, HybridIndex, HybridRagError
from tests.fakes import WordEmbedder, ids
from tests.toolkit import indexed, scores


@pytest.mark.parametrize("depth", [1, 7, 80, 1000])
def test_it_orders_bm25s_best_by_cosine(depth):
    random = np.random.default_rng(depth)
    query, *vectors = random.standard_normal((201, 8))
    # Even ones match, and the shorter the better.
    texts = [f"{'other' if i % 2 else 'word'} {'pad ' * i}" for i in range(200)]
    index = HybridIndex(embedder=None)
    index.add([Document(text, id=str(i)) for i, text in enumerate(texts)], vectors=vectors)
    cosines = vectors @ query / np.linalg.norm(vectors, axis=1) / np.linalg.norm(query)
    best = sorted(range(0, 200, 2)[:depth], key=lambda i: -cosines[i])[:10]

    hits = Cascade(index.bm25, index.dense, depth).search("word", vector=query)
    assert ids(hits) == list(map(str, best))
    assert scores(hits) == pytest.approx({str(i): cosines[i] for i in best}, abs=1e-6)
    assert list(hits[0].trace) == ["bm25", "cascade", "dense"]
    assert hits[0].trace["cascade"]["rank"] == best[0] // 2 + 1


def test_what_the_first_misses_is_lost():
    index = indexed(WordEmbedder(), a="apple")
    assert Cascade(index.bm25, index.dense).search("pear") == []


def test_bad_input():
    index = indexed(a="apple")
    with pytest.raises(HybridRagError, match="not a HybridIndex"):
        Cascade(index, index.dense)
    with pytest.raises(HybridRagError, match="starts a chain"):
        (index.bm25 >> Cascade(index.bm25, index.dense)).search("apple")
