import json
import random
from contextlib import closing

import pytest
from pytest import approx
from qdrant_client import QdrantClient

from hybrid_rag import RRF, Document, HybridIndex, HybridRagError, Rerank, chunk, evaluate, tune
from tests.fakes import Scorer, WordEmbedder

WORDS = [f"w{a}{b}" for a in "bcdfg" for b in "hjkmnp"]
# Each word is the title of a decoy, and is in the text of the document that is wanted.
DECOYED = [
    document
    for word in WORDS
    for document in (
        Document("other things", id=f"decoy {word}", title=word),
        Document(f"{word} and many more things besides", id=word),
    )
]
JUDGED = {word: word for word in WORDS}


def random_set(seed):
    """Judgments that no setting can learn."""
    rng = random.Random(seed)
    documents = [
        Document(" ".join(rng.choices(WORDS, k=rng.randint(3, 20))), id=str(i), title=WORDS[i])
        for i in range(20)
    ]
    return documents, [(" ".join(rng.sample(WORDS, 4)), rng.randrange(20)) for _ in range(40)]


def test_a_real_gain_is_saved_and_search_then_gives_it(tmp_path):
    with HybridIndex(tmp_path, embedder=None) as index:
        index.add(DECOYED)
        before = index.info()
        assert tune(index, JUDGED).improved and index.info() == before
        tuning = tune(index, JUDGED, metric="mrr", save=True)
    assert (tuning.before, tuning.after, tuning.saved) == (0.5, 1, True)
    assert "saved in the index" in str(tuning)
    with HybridIndex(tmp_path) as index:
        assert evaluate(index, JUDGED)["bm25"]["mrr"] == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_gain_that_is_noise_changes_nothing(seed):
    documents, judged = random_set(seed)
    with HybridIndex(embedder=WordEmbedder()) as index:
        index.add(documents)
        before, tuning = index.info(), tune(index, judged, save=True)
        assert tuning.best != tuning.current == tuning.settings
        assert index.info() == before
        index.configure(**tuning.best)
        assert evaluate(index, judged)["hybrid"]["ndcg"] > tuning.after  # what overfitting claims


@pytest.mark.parametrize("rerank", [False, Rerank(Scorer(), depth=5, blend=0.6)])
@pytest.mark.parametrize("by", ["id", "source"])
def test_the_starting_point_is_what_the_index_does_now(rerank, by):
    documents, judged = random_set(0)
    options = {"k": 3, "by": by, "rerank": rerank, "filter": {f"${by}": {"$ne": "3"}}}
    with HybridIndex(embedder=WordEmbedder(), b=0.6) as index:
        index.add(documents if by == "id" else chunk(documents, 30))
        index.configure(fusion=RRF(k=5))
        tuning = tune(index, judged, **options)
        *_, last = evaluate(index, judged, **options).results.values()
    assert tuning.before == approx(last["ndcg"])
    assert json.loads(tuning.to_json())["current"]["fusion"]["k"] == 5
    assert "rrf k=5" in str(tuning)


@pytest.mark.parametrize("rerank", [False, Scorer()])
def test_an_index_on_qdrant_is_tuned_too(rerank):
    client = QdrantClient(":memory:")
    with closing(client), HybridIndex.from_qdrant(client, "c", embedder=WordEmbedder()) as index:
        index.add(DECOYED[:12])
        judged = {word: word for word in WORDS[:6]}
        tuning = tune(index, judged, rerank=rerank)
        *_, last = evaluate(index, judged, rerank=rerank).results.values()
    assert tuning.before == approx(last["ndcg"])
    assert tuning.to_dict()["current"]["fusion"]["rule"] == "auto"


def test_models_see_each_query_and_pair_once():
    embedder, scorer = WordEmbedder(), Scorer()
    with HybridIndex(embedder=embedder) as index:
        index.add(DECOYED)
        index.search("warm")
        embedder.queries.clear()
        twins = [{"id": n + word, "query": word, "relevant": word} for word in WORDS for n in "ab"]
        tune(index, twins, rerank=scorer)
    assert sorted(embedder.queries) == WORDS
    assert len(scorer.pairs) == len(set(scorer.pairs)) > 0


def test_a_reranker_that_misleads_is_turned_down():
    misleading = Scorer(lambda query, passage: 9 if "other" in passage else -9)
    with HybridIndex(embedder=None, title_weight=0.2) as index:
        index.add(DECOYED)
        index.configure(rerank_blend=1)
        assert tune(index, JUDGED, rerank=misleading, save=True).best["rerank_blend"] < 1
        assert index.search(WORDS[0], rerank=misleading)[0].id == WORDS[0]


def test_what_cannot_be_tuned_is_refused(tmp_path):
    with HybridIndex(tmp_path, embedder=None) as index:
        index.add(DECOYED)
    with HybridIndex(tmp_path, read_only=True) as index:
        for options, cause in [
            ({"save": True}, "read.only"),
            ({"metric": "f1"}, "metric must be"),
            ({"index": index.bm25}, "takes a HybridIndex"),
            ({"judgments": {"wbh": "wbh"}}, "more than one query"),
            ({"rerank": RRF()}, "Only a Rerank"),
            ({"rerank": Rerank(Scorer()) >> Rerank(Scorer())}, "Only a Rerank"),
        ]:
            with pytest.raises(HybridRagError, match=cause):
                tune(**{"index": index, "judgments": JUDGED, **options})
