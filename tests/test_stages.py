import threading

import pytest

from hybrid_rag import MMR, RRF, Document, Gather, HybridIndex, HybridRagError, Ranking, Stage
from tests.fakes import WordEmbedder, ids


@pytest.mark.parametrize(
    ("join", "advice"),
    [
        (lambda index: index >> MMR(), r"index\.pipeline\(\)"),
        (lambda index: MMR() >> index, r"index\.pipeline\(\)"),
        (lambda index: index.bm25 >> MMR, r"write MMR\(\)"),
        (lambda index: index.bm25 >> print, "subclass Stage"),
    ],
)
def test_joining_what_is_no_stage_says_what_to_write(index, join, advice):
    with pytest.raises(HybridRagError, match=advice):
        join(index)


@pytest.fixture(scope="module")
def index():
    index = HybridIndex(embedder=WordEmbedder())
    index.add([Document(f"item {i}", id=f"d{i}", metadata={"n": i}) for i in range(12)])
    return index


class Fixed(Stage):
    def __init__(self, *ids):
        self.ids = ids

    def run(self, batch):
        return [Ranking(request, dict.fromkeys(self.ids, 1)) for request in batch]


class Newest(Stage):
    def run(self, batch):
        return [r.rescored("newest", {hit.id: hit.metadata["n"] for hit in r}) for r in batch]


async def test_a_chain_is_what_search_runs(index):
    chain = Gather(bm25=index.bm25, dense=index.dense) >> RRF(k=60)
    expected = index.search("item 3", fusion="rrf")
    assert chain.search("item 3") == await chain.asearch("item 3") == expected
    assert chain.search_batch(["item 5", "item 3"]) == [chain.search("item 5"), expected]


def test_a_users_postprocessor(index):
    [hit] = (index.pipeline() >> Newest()).search("item 3", 1)
    assert (hit.id, list(hit.trace)) == ("d11", ["bm25", "dense", "fusion", "newest"])


def test_a_users_leg_cannot_get_past_the_filter(index):
    chain = Gather(bm25=index.bm25, mine=Fixed("d1", "d7", "unknown")) >> RRF()
    assert ids(chain.search("zebra", filter={"n": {"$gt": 5}})) == ["d7"]


def test_every_leg_sees_the_same_state():
    index = HybridIndex(embedder=WordEmbedder())
    index.add([Document("oak", id="a")])

    class Meddler(Fixed):
        def run(self, batch):
            index.add([Document("elm", id="a"), Document("oak", id="b")])
            return super().run(batch)

    chain = Gather(bm25=index.bm25, between=Meddler(), dense=index.dense) >> RRF()
    assert [(hit.id, hit.text) for hit in chain.search("oak")] == [("a", "oak")]


def test_slow_legs_run_side_by_side():
    threads = set()

    class Slow(Fixed):
        def run(self, batch):
            threads.add(threading.get_ident())
            threading.Event().wait(0.01)
            return super().run(batch)

    chain = Gather(x=Slow(), y=Slow()) >> RRF()
    assert [chain.search("q"), chain.search("q")] == [[], []]
    assert len(threads) == 2


def test_a_misbuilt_chain_says_what_is_missing(index):
    with pytest.raises(HybridRagError, match="RRF"):
        Gather(bm25=index.bm25).search("item")
    with pytest.raises(HybridRagError, match="Gather"):
        (index.bm25 >> RRF()).search("item")


def test_mmr_passes_over_a_near_copy():
    index = HybridIndex(embedder=None)
    vectors = [[1, 0.2, 0], [1, 0.21, 0], [1, -0.6, 0.3]]
    index.add([Document(id, id=id) for id in "abc"], vectors=vectors)
    assert ids((index.dense >> MMR(0.4)).search("", vector=[1, 0, 0])) == ["a", "c", "b"]
    assert ids((index.dense >> MMR(1)).search("", vector=[1, 0, 0])) == ["a", "b", "c"]
