import random

import pytest
import rank_bm25
from pytest import approx

from hybrid_rag import Document, HybridIndex, RankBM25
from tests import oracle
from tests.fakes import ids

WORDS = ["oak", "elm", "ash", "yew", "fir", "birch", "cedar", "palm", "larch", "beech"]


def text(rng, most):
    return " ".join(rng.choices(WORDS, range(10, 0, -1), k=rng.randrange(most)))


@pytest.mark.parametrize("seed", range(6))
def test_any_history_scores_as_the_formula_does(seed, tmp_path):
    rng, live = random.Random(seed), {}
    settings = {"k1": rng.uniform(0, 3), "b": rng.random(), "title_weight": rng.uniform(0.5, 3)}
    index = HybridIndex(tmp_path, embedder=None, **settings)
    for _ in range(50):
        names = [str(rng.randrange(150)) for _ in range(rng.choice([1, 1, 5, 60]))]
        if rng.random() < 0.65:
            batch = [Document(text(rng, 20), id=id, title=text(rng, 3)) for id in names]
            index.add(batch)
            live |= {document.id: document for document in batch}
        else:
            index.delete(names)
            live = {id: document for id, document in live.items() if id not in names}
        if rng.random() < 0.1:
            index.close()
            index = HybridIndex(tmp_path)
        query = text(rng, 5)
        expected = oracle.bm25(list(live.values()), query, **settings)
        hits = index.search(query, 200)
        assert {hit.id: hit.score for hit in hits} == approx(expected)
        assert ids(index.search(query, 3, candidates=3)) == ids(hits)[:3]


def test_term_frequency_saturates():
    index = HybridIndex(embedder=None, k1=1.5, b=0)
    index.add([Document("oak " * tf, id=str(tf)) for tf in (1, 5, 20, 100)])
    scores = [hit.score for hit in reversed(index.search("oak"))]
    assert [score / scores[0] for score in scores] == approx([1, 1.92, 2.33, 2.46], abs=0.005)


def test_only_documents_that_match_come_back():
    index = HybridIndex(embedder=None)
    index.add([Document("blue kettle", id="a")])
    assert index.search("kettle")[0].score > 0
    index.add([Document("green lamp", id="b")])
    assert (ids(index.search("lamp")), index.search("zebra")) == (["b"], [])


def test_the_title_is_searched_but_stays_apart():
    index = HybridIndex(embedder=None)
    index.add([Document("Descale monthly", title="Kettle K9"), "Dust the lamp"])
    assert [(hit.title, hit.text) for hit in index.search("K9")] == [
        ("Kettle K9", "Descale monthly")
    ]


def test_index_text_is_searched_in_place_of_text():
    index = HybridIndex(embedder=None)
    index.add([Document("oak", index_text="elm")])
    assert (index.search("oak"), index.search("elm")[0].text) == ([], "oak")


def test_the_trace_has_each_terms_share():
    documents = [Document("oak oak elm", id="a"), Document("elm", id="b")]
    index = HybridIndex(embedder=None)
    index.add(documents)
    shares = {term: oracle.bm25(documents, term)["a"] for term in ("oak", "elm")}
    assert index.search("oak elm yew")[0].trace["bm25"]["terms"] == approx(shares)


@pytest.mark.parametrize(("variant", "name"), [("okapi", "Okapi"), ("l", "L"), ("plus", "Plus")])
def test_rank_bm25_keeps_the_librarys_scores(variant, name):
    texts = ["oak elm", "elm elm ash", "yew", "fir palm", "oak"]
    index = HybridIndex(embedder=None)
    leg = RankBM25(index, variant, analyzer=str.split, k1=1.1)
    assert leg.search("oak") == []
    index.add([Document(t, id=str(i), metadata={"n": i}) for i, t in enumerate(texts)])
    model = getattr(rank_bm25, f"BM25{name}")([t.split() for t in texts], k1=1.1)
    expected = model.get_scores(["oak", "ash"])
    assert {int(h.id): h.score for h in leg.search("oak ash")} == {
        i: expected[i] for i in (0, 1, 4)
    }
    assert ids(leg.search("oak ash", filter={"n": 4})) == ["4"]
