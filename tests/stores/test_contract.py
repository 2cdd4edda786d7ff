"""What every store owes its users. Set QDRANT_URL to run it on a real server as well."""

import asyncio
import math
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pytest import approx

from hybrid_rag import MMR, RRF, Analyzer, Document, Gather, HybridIndex, RankBM25
from hybrid_rag.errors import InputError, SettingsError, StorageError
from tests.fakes import Scorer, WordEmbedder, ids
from tests.stores.qdrant.backends import BACKENDS, opener

DOCUMENTS = [
    Document("the cat sat on the mat", id="cat", metadata={"year": 2020, "lang": "en"}, source="a"),
    Document("dogs chase cats", id="dog", title="Pets", metadata={"year": 2023}, source="a"),
    Document("低显存的注意力加速", id="注意力", metadata={"year": 2024, "lang": "zh"}, source="b"),
    Document("the disk is full: ERR_5021", id="err"),
]


@pytest.fixture(params=BACKENDS)
def open_index(request, tmp_path):
    with opener(request.param, tmp_path / "index") as make:
        yield make


@pytest.fixture
def index(open_index):
    index = open_index(embedder=WordEmbedder())
    index.add(DOCUMENTS)
    return index


def corpus(size, seed):
    chance, words = (
        random.Random(seed),
        [f"w{chr(97 + i % 26)}{chr(97 + i // 26)}" for i in range(90)],
    )

    def text(most):
        return " ".join(chance.choices(words, range(90, 0, -1), k=chance.randint(1, most)))

    return [
        Document(text(30), id=str(i), title=text(3) * (i % 2), metadata={"group": i % 3})
        for i in range(size)
    ]


def test_an_empty_index_answers_everything(open_index):
    index = open_index(embedder=WordEmbedder())
    assert (len(index), list(index), index.get(["a"]), index.get_vectors(["a"])) == (0, [], [], {})
    assert index.search("cat") == index.search("cat", vector=[1, 0]) == []
    assert index.delete(["a"]) == index.clear() == index.refresh() == 0


def test_documents_come_back_exactly(open_index):
    metadata = {"z": 2**80, "a": [1.0, 1, True, None, math.inf], "a.b": {"": "\udc80"}, "$id": 1}
    odd = ["1", "01", " ", "a/b?c", "\x00", "\ud800", "😀" * 500, "F" * 32]
    documents = [
        Document(f"t\\u \ud800 {i}", id=id, title="T", metadata=metadata, source="", payload=[i])
        for i, id in enumerate(odd)
    ] + [Document("", id="blank"), Document("shown", id="two", index_text="searched")]
    index = open_index(embedder=WordEmbedder())
    wanted = index.add(documents)
    assert repr(index.get([*wanted, "unknown"])) == repr(documents)
    assert sorted(index, key=lambda d: d.id) == sorted(documents, key=lambda d: d.id)
    assert "\ud800" in index and "unknown" not in index and 1 not in index
    assert ids(index.search("searched shown", mode="bm25")) == ["two"]


def test_add_upserts_and_embeds_only_new_text(index):
    index.embedder.documents.clear()
    index.add([Document("the cat sat on the mat", id="cat"), Document("birds sing", id="dog")])
    index.add([Document("the disk is full: ERR_5021", id="twin")])
    assert index.embedder.documents == ["birds sing"]
    assert len(index) == 5
    assert index.count({"year": {"$lt": 2024}}) == 0
    assert index.search("chase", mode="bm25") == []
    assert ids(index.search("birds", 1)) == ["dog"]


def test_replace_leaves_no_stale_chunk(index):
    index.replace("a", [Document("cats nap", id="dog")])
    assert sorted(ids(index)) == ["dog", "err", "注意力"]
    index.replace("a", [])
    assert sorted(ids(index)) == ["err", "注意力"]


def test_delete_counts_what_it_removed(index):
    assert index.delete([]) == index.delete(["unknown"]) == index.delete(["err"], source="a") == 0
    assert index.delete(source="a", filter={"year": {"$gt": 2020}}) == 1
    assert index.delete(filter={"lang": {"$contains": "z"}}) == 1
    assert ids(index.search("cats", mode="bm25")) == ["cat"]
    assert index.clear() == 2
    assert index.search("cat") == []


@pytest.mark.parametrize("mode", ["hybrid", "bm25", "dense"])
def test_a_filter_applies_before_the_cut(open_index, mode):
    index = open_index(embedder=WordEmbedder())
    index.add([Document("cat", id=str(i), metadata={"path": "/a/x"}) for i in range(90)])
    index.add([Document("a cat among many other words", id="far", metadata={"path": "/b/x"})])
    for filter in ({"path": "/b/x"}, {"path": {"$contains": "b/"}}, {"$id": {"$gt": "a"}}):
        assert ids(index.search("cat", 3, mode=mode, filter=filter, candidates=3)) == ["far"]
    assert ids(index.search("cat", 3, mode=mode, candidates=3)) == ["0", "1", "10"]  # ties by id


def test_any_history_scores_like_a_fresh_embedded_index(open_index):
    index, fresh = open_index(embedder=WordEmbedder()), HybridIndex(embedder=WordEmbedder())
    index.add([Document("waa", id=str(i)) for i in range(10)])
    index.add(corpus(150, seed=1))
    index.add(corpus(70, seed=2))
    index.delete(filter={"group": 0})
    fresh.add(index)
    queries = [document.text[:23] for document in corpus(4, seed=3)] + ["waa waa unheard", ""]
    for options in ({}, {"mode": "bm25"}, {"mode": "dense"}, {"filter": {"group": 1}}):
        found, wanted = (each.search_batch(queries, **options) for each in (index, fresh))
        for hits, expected in zip(found, wanted, strict=True):
            assert ids(hits) == ids(expected)
            assert [h.score for h in hits] == approx([h.score for h in expected], abs=1e-4)
            for hit, other in zip(hits, expected, strict=True):
                terms = [h.trace.get("bm25", {}).get("terms", {}) for h in (hit, other)]
                assert terms[0] == approx(terms[1], abs=1e-4)


def test_bm25_is_the_textbook_formula(open_index):
    index = open_index(embedder=None, k1=2, b=0.5)
    index.add([Document("cat cat dog", id="a"), Document("dog", id="b")])
    [hit] = index.search("cat")
    assert hit.score == approx(math.log(2) * 2 * 3 / (2 + 2 * (0.5 + 0.5 * 3 / 2)), rel=1e-5)
    index.configure(k1=0)
    assert index.search("cat")[0].score == approx(math.log(2), rel=1e-5)


def test_a_long_document_is_found_by_its_best_window(index):
    filler = "\n\n".join(
        f"Filler sentence. {'Nothing happens here at all. ' * 25}" for _ in range(8)
    )
    index.add([Document(f"{filler}\n\n{'Zebra quagga okapi. ' * 50}", id="long")])
    hits = index.search("zebra quagga okapi", mode="dense")
    assert ids(hits)[0] == "long" and len(hits) == 5
    assert "Zebra" in hits[0].passage and len(hits[0].passage) < len(filler) / 2
    assert len(index.get_vectors(["long"])["long"]) > 1


def test_supplied_vectors_are_stored_and_checked(open_index):
    index = open_index(embedder=None)
    index.add([Document("x", id="x"), Document("y", id="y")], vectors=[[3, 4], [0, -1]])
    assert index.get_vectors(["x"])["x"] == approx(np.array([[0.6, 0.8]]))
    hits = index.search("", vector=[0, 2], mode="dense")
    assert [(hit.id, hit.score) for hit in hits] == [("x", approx(0.8)), ("y", approx(-1))]
    with pytest.raises(InputError, match="2 dimensions"):
        index.add(["z"], vectors=[[1, 2, 3]])
    with pytest.raises(InputError, match="3 dimensions"):
        index.search("x", vector=[1, 2, 3])
    assert len(index) == 2


def test_settings_are_stored(open_index):
    first = open_index(embedder=None, analyzer=Analyzer(synonyms=[["car", "auto"]]), k1=0.7)
    first.add(["my car"])
    first.configure(fusion="rrf", b=0.2)
    second = open_index(read_only=True)
    assert second.info() == first.info()
    assert (second.info()["k1"], second.info()["b"], second.embedder) == (0.7, 0.2, None)
    assert [hit.text for hit in second.search("auto")] == ["my car"]
    for write in (lambda: second.add(["x"]), second.clear, lambda: second.configure(b=1)):
        with pytest.raises(StorageError, match="read_only"):
            write()


def test_handles_see_each_others_writes(open_index):
    writer, reader = (open_index(embedder=WordEmbedder()) for _ in range(2))
    assert reader.search("cat") == []
    writer.add(DOCUMENTS)
    assert ids(reader.search("the cat sat", 1, mode="dense")) == ["cat"]
    writer.delete(["cat"])
    assert ids(reader.search("cat", mode="bm25")) == ["dog"] and len(reader) == 3


def test_another_embedder_is_refused(open_index):
    first, second = (open_index(embedder=WordEmbedder(seed=seed)) for seed in (0, 1))
    first.add(["cat"])
    with pytest.raises(SettingsError, match="WordEmbedder"):
        second.add(["dog"])
    with pytest.raises(SettingsError, match="WordEmbedder"):
        open_index(embedder=WordEmbedder(seed=1))


def test_stages_chain_on_it(index):
    for chain in (
        Gather(bm25=index.bm25, dense=index.dense) >> RRF(),
        index.pipeline() >> MMR(),
        index.pipeline(rerank=Scorer()),
        RankBM25(index),
    ):
        assert ids(chain.search("注意力加速", 1)) == ["注意力"]
    assert len(index.search("cat", 1_000_000_000)) == 4


def test_hits_do_not_share_metadata(index):
    first, second = index.search_batch(["the cat sat"] * 2, 1)
    first[0].metadata["year"] = 0
    assert second[0].metadata["year"] == index.get(["cat"])[0].metadata["year"] == 2020


def test_threads_read_and_write_together(index):
    def work(i):
        index.add([Document(f"note {i}", id=str(i))])
        return ids(index.search("ERR_5021", 1))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(12))) == [["err"]] * 12
    assert len(index) == 16


async def test_asearch_gives_what_search_does(index):
    found = await asyncio.gather(index.asearch("cat", 2), index.asearch("ERR_5021", 2))
    assert found == index.search_batch(["cat", "ERR_5021"], 2)


def test_a_closed_index_says_so(index):
    index.close()
    index.close()
    with pytest.raises(StorageError, match="closed"):
        index.search("cat")
