"""What the client's local mode would hide, checked on Edge: trips, drift, deleted points."""

import gc
import math
import tracemalloc

import numpy as np
import pytest
from pytest import approx
from qdrant_client import QdrantClient, models

from hybrid_rag import MMR, Analyzer, Document, Query, VectorIndex, writing
from hybrid_rag.errors import InputError, SettingsError, StorageError
from hybrid_rag.stores.qdrant import collection, searches
from hybrid_rag.stores.qdrant.layouts import Native
from hybrid_rag.stores.qdrant.weights import SPARSE
from tests.fakes import Scorer, WordEmbedder, ids
from tests.stores.qdrant.stand_in import Refusal
from tests.stores.test_contract import corpus

SEARCH = "post_points_query_batch"


@pytest.fixture(autouse=True)
def no_expiry(monkeypatch):
    monkeypatch.setattr(collection, "FRESH_SECONDS", math.inf)


def stored_weights(server, id):
    client = QdrantClient(server.url, check_compatibility=False)
    [point] = client.retrieve("c", [Native("").point_id(id)], with_vectors=[SPARSE])
    return point.vector[SPARSE].values


def test_a_query_or_a_batch_is_one_round_trip(server, monkeypatch):
    server.connect(embedder=WordEmbedder()).add(corpus(120, seed=1))
    index, queries = server.connect(embedder=WordEmbedder()), ["waa wba wca", "wda wzb unheard"]
    for work in (
        lambda: index.search(queries[0]),
        lambda: index.search(queries[0], mode="bm25"),
        lambda: index.search(queries[0], mode="dense"),
        lambda: index.search(queries[1], filter={"group": {"$gte": 1}}, fusion="rrf"),
        lambda: index.search(Query.parse("waa +wba -wca")),
        lambda: index.search(queries[1], rerank=Scorer()),
        lambda: (index.pipeline() >> MMR()).search(queries[1]),
        lambda: index.search_batch(queries * 32),
    ):
        server.routes()
        assert work() and server.routes() == [SEARCH]
    monkeypatch.setattr(searches, "LIVE_IDF_POINTS", 0)
    assert index.search(queries[0]) and server.routes() == [SEARCH]
    monkeypatch.setattr(collection, "FRESH_SECONDS", 0)
    assert index.search(queries[0]) and server.routes() == ["get", SEARCH]


def test_unchanged_documents_are_not_written_again(server):
    index = server.connect(embedder=WordEmbedder())
    index.add(corpus(20, seed=1))
    server.routes()
    index.add(corpus(20, seed=1))
    assert "put_points" not in server.routes()


def test_stored_weights_follow_the_average_length(server):
    """One "cat" alone weighs 2.2 / (1 + 1.2 * (0.25 + 0.75 / average))."""
    index = server.connect(embedder=None)
    index.add([Document("cat", id=str(i)) for i in range(10)])
    assert stored_weights(server, "0") == approx([1])
    dogs = index.add([Document("dog " * 19, id=f"d{i}") for i in range(10)])
    assert stored_weights(server, "0") == approx([2.2 / 1.39])  # the average is 10
    index.delete(dogs[:1])  # a small move is left alone
    assert stored_weights(server, "0") == approx([2.2 / 1.39])
    assert (index.refresh(), index.refresh()) == (19, 0)
    assert stored_weights(server, "0") == approx([2.2 / (1.3 + 0.9 * 19 / 181)])
    index.delete(dogs)
    assert stored_weights(server, "0") == approx([1])


def test_refresh_applies_new_parameters_to_the_stored_weights(server):
    index = server.connect(embedder=None)
    index.add([Document("cat cat", id="a")])
    index.configure(k1=2)
    assert index.refresh() == 1
    assert stored_weights(server, "a") == approx([2 * 3 / (2 + 2)])


def test_refresh_undoes_no_write_that_races_with_it(server):
    index, other = server.connect(embedder=None), server.connect()
    index.add([Document("old", id=id) for id in "abc"])

    def meanwhile(route):
        if route == "post_points_batch":
            server.before = lambda route: None
            other.add([Document("new", id="a")])
            other.delete(["b"])

    server.before = meanwhile
    index.refresh(full=True)
    assert [ids(index.search(word)) for word in ("new", "old")] == [["a"], ["c"]]


def test_refresh_undoes_no_racing_change_of_a_searched_field(server):
    index, other = server.connect(embedder=None, fields={"by": 1}), server.connect()
    index.add([Document("cat", id="a", metadata={"by": "old"})])

    def meanwhile(route):
        if route == "post_points_batch":
            server.before = lambda route: None
            other.add([Document("cat", id="a", metadata={"by": "new"})])

    server.before = meanwhile
    index.refresh(full=True)
    assert ids(index.search(Query.parse("+new"))) == ["a"]


def test_deleted_points_count_only_for_a_large_collections_common_terms(server, monkeypatch):
    index = server.connect(embedder=None, k1=0, optimizers_config={"vacuum_min_vector_number": 100})
    index.add([Document("cat" if i <= 100 else "dog", id=str(i)) for i in range(200)])
    shard, live = server.collections["c"].shard, math.log(101 / 1.5)
    index.delete(map(str, range(100)))
    assert index.search("cat")[0].score == approx(live, rel=1e-5)
    monkeypatch.setattr(searches, "LIVE_IDF_POINTS", 99)
    assert index.search("cat")[0].score == approx(live, rel=1e-5)
    monkeypatch.setattr(searches, "RARE", 1)
    assert 0 < index.search("cat")[0].score < 1
    shard.optimize()
    assert index.search("cat")[0].score == approx(live, rel=1e-5)


def test_a_rare_terms_idf_is_the_whole_collections_and_not_a_shards(server):
    index = server.connect(embedder=None, k1=0, shard_number=4)
    index.add(["cat", *(f"dog {i}" for i in range(19))])
    real = server.collections["c"].post_points_query

    def as_one_shard_would(spec):
        return {"points": [{**p, "score": math.log(6 / 1.5)} for p in real(spec)["points"]]}

    server.collections["c"].post_points_query = as_one_shard_would
    assert index.search("cat")[0].score == approx(math.log(21 / 1.5))


def test_a_quantized_search_is_rescored(server, monkeypatch):
    server.strict = server.strict | {"search_max_oversampling": 1.9}
    index = server.connect(
        embedder=None,
        quantization_config={"product": {"compression": "x64"}},
        optimizers_config={"indexing_threshold": 1},
    )
    vectors = np.random.default_rng(0).normal(size=(620, 64))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    index.add([Document("", id=str(i)) for i in range(600)], vectors=vectors[:600])
    assert server.collections["c"].shard.optimize()
    cosines = vectors[600:] @ vectors[:600].T

    def found():
        batch = index.search_batch([""] * 20, mode="dense", vectors=vectors[600:], candidates=10)
        for row, hits in zip(cosines, batch, strict=True):
            assert [hit.score for hit in hits] == approx(row[list(map(int, ids(hits)))], abs=1e-5)
            yield from (hit.score >= np.sort(row)[-10] - 1e-5 for hit in hits)

    rescored = sum(found())
    monkeypatch.setattr(searches, "_rescoring", lambda state: None)
    assert rescored > sum(found())


def test_cluster_settings_pass_through(server):
    cluster = {"shard_number": 6, "replication_factor": 2, "write_consistency_factor": 2}
    server.connect(embedder=WordEmbedder(), on_disk=True, **cluster).add(["cat"])
    made = server.collections["c"]
    assert cluster.items() <= made.spec.items()
    assert made.vectors["dense"]["on_disk"] and made.sparse[SPARSE]["index"]["on_disk"]


def test_a_vector_index_becomes_qdrants_settings(server):
    def made(name, *choice, **options):
        server.connect(name, embedder=None, vector_index=VectorIndex(*choice), **options)
        spec = server.collections[name].spec
        return spec.get("hnsw_config"), [*spec.get("quantization_config", ())]

    assert made("a", "auto") == (None, ["scalar"])
    assert made("b", "hnsw", hnsw_config=models.HnswConfigDiff(m=32)) == ({"m": 32}, [])
    assert made("c", "hnsw", "product") == (None, ["product"])
    assert made("d", "exact", "binary") == ({"m": 0, "payload_m": 0}, ["binary"])
    assert made("d", "hnsw") == made("d", "exact", "binary")  # it counts only at creation
    with pytest.raises(InputError, match="only one of the two"):
        made("e", "exact", hnsw_config=models.HnswConfigDiff(m=32))
    with pytest.raises(InputError, match="does not measure its recall"):
        made("e", "hnsw", None, 0.9)
    assert "e" not in server.collections


def test_another_programs_collection_is_left_alone(server):
    client = QdrantClient(server.url, check_compatibility=False)
    client.create_collection("c", models.VectorParams(size=2, distance="Cosine"))
    client.upsert("c", [models.PointStruct(id=1, vector=[1, 0], payload={"text": "theirs"})])
    server.routes()
    for options in ({}, {"adopt": True}):
        with pytest.raises(StorageError, match=r"'c'.*left as it is"):
            server.connect(embedder=None, **options)
    assert set(server.routes()) == {"get_exists", "get", "post_points_scroll"}


def test_a_collection_that_cannot_be_used_says_why(server):
    with pytest.raises(StorageError, match="no Qdrant collection 'c'"):
        server.connect(read_only=True)
    server.after = lambda route: route == "put" and server.collections["c"].metadata.clear()
    with pytest.raises(StorageError, match=r"Qdrant 1\.19 or later"):
        server.connect(embedder=None)
    server.collections["c"].metadata["hybrid_rag.format"] = '{"version": 2}'
    with pytest.raises(StorageError, match="format version 2"):
        server.connect()


def test_a_reader_needs_no_right_to_write(server):
    server.connect(embedder=None).add(["cat"])

    def only_reads(route):
        if route not in ("get", "get_exists", SEARCH):
            raise Refusal(403, "Forbidden: Global manage access is required")

    server.before = only_reads
    assert len(server.connect(read_only=True, k1=2).search("cat")) == 1


def test_changing_the_analyzer_is_deliberate(server, monkeypatch):
    old, analyzer = server.connect(embedder=None), Analyzer(synonyms=[["car", "auto"]])
    old.add(["my auto", "my car"])
    with pytest.raises(SettingsError, match="reanalyze=True"):
        server.connect(analyzer=analyzer)
    assert len(server.connect(analyzer=analyzer, reanalyze=True).search("car")) == 2
    monkeypatch.setattr(collection, "FRESH_SECONDS", 0)
    with pytest.raises(SettingsError, match="Open it again"):
        old.add(["a third car"])


def test_changing_the_fields_is_deliberate(server, monkeypatch):
    old = server.connect(embedder=None)
    old.add([Document("cat", metadata={"by": "dao"})])
    assert server.connect(fields={}).search("dao") == []
    with pytest.raises(SettingsError, match="reanalyze=True"):
        server.connect(fields={"by": 1})
    assert len(server.connect(fields={"by": 1}, reanalyze=True).search("dao")) == 1
    monkeypatch.setattr(collection, "FRESH_SECONDS", 0)
    with pytest.raises(SettingsError, match="Open it again"):
        old.add(["dog"])


def test_ten_times_the_documents_need_no_more_memory(server, monkeypatch):
    monkeypatch.setattr(writing, "STREAMED_AT_ONCE", 8)
    index = server.connect(embedder=None)

    def peak(count):
        """Of what is held between documents, which would be 20 kB more for each one kept."""
        most = 0

        def documents():
            nonlocal most
            for i in range(count):
                if i % 24 == 23:
                    gc.collect()
                    most = max(most, tracemalloc.get_traced_memory()[0])
                yield Document("cat", id=f"{count} {i}", payload=str(i).ljust(20_000))

        tracemalloc.start()
        try:
            index.add(documents())
        finally:
            tracemalloc.stop()
        return most

    index.add(["cat"])
    assert peak(240) < 1.3 * peak(24)
    assert len(index) == 265
