import logging
import os
import subprocess
import sys
import time

import numpy as np
import pytest

from hybrid_rag import Document, HybridIndex, VectorIndex
from hybrid_rag.errors import InputError
from hybrid_rag.stores.embedded.database import Database
from hybrid_rag.stores.embedded.nearest import optimizer, scratch, shards
from hybrid_rag.stores.embedded.nearest.shard import point_ids
from tests.fakes import WordEmbedder, ids

RNG = np.random.default_rng(0)
POINTS = RNG.standard_normal((6020, 12)) @ RNG.standard_normal((12, 64))
POINTS /= np.linalg.norm(POINTS, axis=1, keepdims=True)
QUERIES, VECTORS = POINTS[:20], POINTS[20:]
HNSW = VectorIndex("hnsw")


def add(index, rows):
    documents = [Document("", id=str(row), metadata={"n": row % 100}) for row in rows]
    index.add(documents, vectors=VECTORS[rows])


def settled(index):
    index.refresh()
    return index


def recall(index, rows, **options):
    """Against numpy. The scores must be exact, whatever found the hits."""
    found, rows = 0, np.array(rows)
    for query in QUERIES:
        hits = index.search("", vector=query, mode="dense", **options)
        returned = list(map(int, ids(hits)))
        assert [hit.score for hit in hits] == pytest.approx(VECTORS[returned] @ query, abs=1e-5)
        assert set(returned) <= set(rows)
        found += len(set(returned) & set(rows[np.argsort(VECTORS[rows] @ -query)[:10]]))
    return found / (10 * len(QUERIES))


@pytest.fixture
def vectors_read(monkeypatch):
    rows, read = [], Database.embeddings
    monkeypatch.setattr(Database, "embeddings", lambda db, r: rows.extend(r) or read(db, r))
    return rows


@pytest.fixture
def saved(tmp_path):
    with HybridIndex(tmp_path, embedder=None, vector_index=HNSW) as index:
        add(index, range(3000))
    return tmp_path


@pytest.mark.parametrize(("dimensions", "spread"), [(2, 1), (64, 1), (64, 0.01), (384, 0.02)])
def test_the_quantized_scan_of_a_small_index_finds_the_true_nearest(dimensions, spread):
    points = 1 + spread * np.random.default_rng(1).standard_normal((3020, dimensions))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    index = HybridIndex(embedder=None)
    index.add([Document("", id=str(row)) for row in range(3000)], vectors=points[20:])
    for query in points[:20]:
        hits = index.search("", 50, vector=query, mode="dense")
        expected = np.sort(points[20:] @ query)[::-1][:50]
        assert [hit.score for hit in hits] == pytest.approx(expected, abs=1e-6)


def test_the_quantized_scan_misses_nothing_in_a_tight_cluster():
    chance = np.random.default_rng(0)
    points = chance.normal(size=384) + 0.2 * chance.normal(size=(6000, 384))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    index = HybridIndex(embedder=None)
    index.add([Document("", id=str(row)) for row in range(6000)], vectors=points)
    for query in chance.normal(size=(400, 384)):
        last = index.search("", 50, vector=query, mode="dense")[-1]
        expected = np.sort(points @ query)[-50] / np.linalg.norm(query)
        assert last.score == pytest.approx(expected, abs=1e-6)


def test_point_ids():
    assert point_ids([1, 2, 3, 4], [2, 0, -1, 1]).tolist() == [1 << 24, (1 << 24) + 1, 4 << 24]


@pytest.mark.parametrize(
    "choice",
    [("hnsw", None), ("hnsw", "scalar"), ("hnsw", "binary"), ("exact", "product")],
    ids=str,
)
def test_each_vector_index_keeps_its_recall_under_any_filter(choice):
    index = HybridIndex(embedder=None, vector_index=VectorIndex(*choice))
    add(index, range(6000))
    assert recall(settled(index), range(6000)) >= 0.99
    assert index.store._shared.shards._shard._breadth
    for kept in (50, 10, 1):
        rows = [row for row in range(6000) if row % 100 < kept]
        assert recall(index, rows, filter={"n": {"$lt": kept}}) >= 0.99


def test_a_new_process_builds_nothing_and_sees_later_writes(saved, vectors_read):
    with HybridIndex(saved) as index:
        add(index, range(3000, 3100))
        index.delete(map(str, range(100)))
    with HybridIndex(saved, read_only=True) as index:
        assert recall(index, range(100, 3100)) >= 0.99
    assert min(vectors_read) == 3000


def test_the_saved_shard_follows_growth_and_deletes_and_readers_swap_it_in(saved):
    reader = HybridIndex(saved, read_only=True)
    assert recall(reader, range(3000)) >= 0.99
    with HybridIndex(saved) as writer:
        writer.delete(map(str, range(2000)))
        add(writer, range(3000, 5000))
    assert recall(settled(reader), range(2000, 5000)) >= 0.99
    assert reader.store._shared.shards._shard.points == 3000


@pytest.mark.parametrize("place", [0.001, 0.5, 0.9999])
def test_a_damaged_file_is_never_trusted(saved, place):
    file = saved / "cache" / "vectors.zip"
    data = bytearray(file.read_bytes())
    start = int(place * len(data))
    data[start : start + 64] = b"\x55" * 64
    file.write_bytes(data)
    with HybridIndex(saved) as index:
        assert recall(index, range(3000)) >= 0.99
        settled(index)
    assert file.read_bytes() != data


def test_a_file_from_another_history_is_ignored(saved, tmp_path_factory):
    other = tmp_path_factory.mktemp("other")
    with HybridIndex(other, embedder=None, vector_index=HNSW) as index:
        add(index, range(3000, 6000))
    (saved / "cache" / "vectors.zip").replace(other / "cache" / "vectors.zip")
    assert recall(HybridIndex(other, read_only=True), range(3000, 6000)) == 1


def test_a_backup_has_the_saved_shard_and_compaction_drops_retired_vectors(
    saved, tmp_path_factory, vectors_read
):
    copy, gone = tmp_path_factory.mktemp("copy"), HybridIndex(saved).get_vectors(["7"])["7"]
    with HybridIndex(saved) as index:
        index.backup(copy)
        index.delete(["7"])
        index.compact()
    assert gone.tobytes() in (copy / "cache" / "vectors.zip").read_bytes()
    assert gone.tobytes() not in (saved / "cache" / "vectors.zip").read_bytes()


def test_by_default_only_many_vectors_get_an_index_however_few_documents_hold_them(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(shards, "SCANNED", 50)
    with HybridIndex(tmp_path, embedder=WordEmbedder()) as index:
        index.add(["short"])
        assert not settled(index).path.joinpath("cache", "vectors.zip").exists()
        index.add([Document("An oak. " * 8000 + "zebra", id="long")])
    [hit] = HybridIndex(tmp_path, embedder=WordEmbedder()).search("zebra", 1, mode="dense")
    assert hit.passage.endswith("zebra")
    assert (tmp_path / "cache" / "vectors.zip").exists()


def test_a_failed_build_leaves_an_exact_scan(monkeypatch, caplog):
    monkeypatch.setattr(optimizer, "__name__", "missing")
    index = HybridIndex(embedder=None, vector_index=HNSW)
    add(index, range(500))
    with caplog.at_level(logging.WARNING):
        assert recall(settled(index), range(500)) == 1
    assert caplog.text.count("indexing them failed") == 1


def test_a_script_that_never_closes_still_leaves_the_saved_shard(tmp_path):
    code = """import sys; from hybrid_rag import *
index = HybridIndex(sys.argv[1], embedder=None, vector_index=VectorIndex("hnsw"))
index.add(["a", "b"], vectors=[[1, 0], [0, 1]])"""
    (temporary := tmp_path / "tmp").mkdir()
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", code, tmp_path / "index"],
        env=os.environ | {"TMPDIR": str(temporary)},
        capture_output=True,
    )
    assert (done.returncode, done.stderr, list(temporary.iterdir())) == (0, b"", [])
    assert (tmp_path / "index" / "cache" / "vectors.zip").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="it needs flock")
def test_a_killed_owners_folder_is_swept_and_a_live_ones_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    alive, orphan = scratch.Scratch(), tmp_path / f"{scratch.PREFIX}orphan"
    orphan.mkdir()
    for folder in (alive.path, orphan):
        os.utime(folder, (time.time() - 60,) * 2)
    scratch.Scratch()
    assert list(tmp_path.iterdir()) == [alive.path]


@pytest.mark.parametrize("arguments", [{"kind": "ivf"}, {"quantization": "int4"}, {"recall": 2}])
def test_unknown_choices(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        VectorIndex(**arguments)
