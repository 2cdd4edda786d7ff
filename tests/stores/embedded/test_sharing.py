import copy
import multiprocessing
import os
import pickle
import shutil
import sqlite3
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hybrid_rag import Document, HybridIndex
from hybrid_rag.errors import StorageError
from tests.fakes import WordEmbedder, ids
from tests.stores.embedded.stress import stress

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def build(path):
    index = HybridIndex(path, embedder=WordEmbedder())
    index.add([Document("oak", id="a"), Document("elm", id="b")])
    return index


def run_forked(work):
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_threads_and_a_spawned_process_share_a_folder(tmp_path):
    assert stress(tmp_path, 1, threads=3, processes=1, pause=0.002).total() >= 80


def test_threads_share_a_temporary_index():
    assert stress(None, 1, threads=6, processes=0).total() >= 120


@pytest.mark.parametrize("on_disk", [False, True])
def test_four_threads_add_while_one_searches(on_disk, tmp_path):
    index = HybridIndex(tmp_path if on_disk else None, embedder=WordEmbedder(8))

    def add(thread):
        for i in range(100):
            index.add([f"oak t{thread} n{i}"])

    with ThreadPoolExecutor(4) as pool:
        writers, sizes = [pool.submit(add, thread) for thread in range(4)], []
        while not all(writer.done() for writer in writers):
            sizes.append(len(index.search("oak", 20)))
        assert [writer.exception() for writer in writers] == [None] * 4
    assert (len(index), sizes) == (400, sorted(sizes))


def test_many_make_one_index_at_once(tmp_path):
    def join(name):
        with HybridIndex(tmp_path / "new", embedder=WordEmbedder()) as index:
            index.add([name])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(join, "uvwxyz"))
    assert sorted(d.text for d in HybridIndex(tmp_path / "new")) == list("uvwxyz")


def test_a_writer_waits_its_turn_and_a_reader_does_not(tmp_path):
    index = build(tmp_path)
    other = sqlite3.connect(tmp_path / "index.sqlite", isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    with ThreadPoolExecutor(1) as pool:
        write = pool.submit(index.delete, ["a"])
        with pytest.raises(TimeoutError):
            write.result(0.1)
        assert ids(index.search("oak")) == ["a", "b"]
        other.close()
        assert write.result() == 1


@forks
@pytest.mark.parametrize("on_disk", [False, True])
def test_a_forked_worker_works_whatever_the_parents_threads_were_doing(on_disk, tmp_path):
    index, stop = build(tmp_path if on_disk else None), threading.Event()
    index.search("oak")

    def churn():
        while not stop.is_set():
            index.add([Document(os.urandom(4).hex(), id="churn", metadata={"n": 1})])
            index.search("oak", filter={"n": 1})

    def worker():
        assert index.search("oak")[0].id == "a"
        index.add([f"ash {os.getpid()}"])
        assert index.search("ash", mode="dense", filter={"n": None})[0].text.startswith("ash")

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(churn)
        try:
            for _ in range(4):
                run_forked(worker)
        finally:
            stop.set()
        busy.result()
    assert len(index.search("ash", mode="bm25")) == 4 * on_disk
    assert index.search("oak")[0].id == "a"


@forks
@pytest.mark.parametrize("closed", [False, True])
def test_a_read_only_folder(closed, tmp_path):
    index = build(tmp_path)
    expected = index.search("oak")
    if closed:
        index.close()
    with tempfile.TemporaryDirectory() as scratch:  # pytest's own folders are private
        folder = shutil.copytree(tmp_path, Path(scratch, "index"))
        for path in [*folder.rglob("*"), folder, folder.parent]:
            path.chmod(0o555)

        def reader():
            with HybridIndex(tmp_path, embedder=WordEmbedder()) as warm:
                warm.search("oak")  # imports, while the interpreter's files may be read
            if not os.geteuid():  # permissions do not bind root
                os.setuid(65534)
            assert not os.access(folder, os.W_OK)
            for read_only in (False, True):
                with HybridIndex(folder, embedder=WordEmbedder(), read_only=read_only) as frozen:
                    assert frozen.search("oak") == expected
                    with pytest.raises(StorageError, match="read-only"):
                        frozen.add(["ash"])

        run_forked(reader)


@pytest.mark.parametrize("transfer", [shutil.copytree, shutil.move])
def test_a_folder_works_wherever_it_goes(transfer, tmp_path):
    with build(tmp_path / "here") as index:
        expected = index.search("oak")
    there = transfer(tmp_path / "here", tmp_path / "那里 ?#%20")
    index = HybridIndex(there, embedder=WordEmbedder())
    assert index.search("oak") == expected
    assert index.delete(["a"]) == 1


def test_a_deleted_folder_takes_no_writes_and_is_not_made_again(tmp_path):
    index = build(tmp_path / "index")
    pickled = pickle.dumps(index)
    shutil.rmtree(tmp_path / "index")
    with pytest.raises(StorageError, match="moved or deleted"):
        index.add(["ash"])
    with pytest.raises(StorageError, match="no index"):
        pickle.loads(pickled)
    index.close()
    assert list(tmp_path.iterdir()) == []


def test_a_notebook_cell_that_starts_over(tmp_path):
    old = build(tmp_path / "index")
    shutil.rmtree(tmp_path / "index")
    new = HybridIndex(tmp_path / "index", embedder=None)
    new.add(["ash"])
    old.close()
    assert [document.text for document in HybridIndex(tmp_path / "index")] == ["ash"]


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_copy_shares_a_folder_and_no_temporary_index(on_disk, tmp_path):
    index = build(tmp_path if on_disk else None)
    clone = copy.deepcopy(index)
    clone.delete(["a"])
    clone.compact()
    clone.backup(tmp_path.with_name(f"{tmp_path.name}-backup"))
    clone.close()
    assert ids(index.search("oak")) == (["b"] if on_disk else ["a", "b"])
