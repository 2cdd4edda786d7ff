import multiprocessing
import os
import signal
import time

import pytest

from hybrid_rag import Document, HybridIndex, files
from hybrid_rag.errors import StorageError
from hybrid_rag.stores.embedded.database import Database
from tests.fakes import WordEmbedder
from tests.stores.embedded.trials import HashEmbedder, assert_agrees, kill_trial, writers

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@forks
def test_kill_9_loses_nothing_acknowledged(tmp_path):
    with writers() as server:
        for seed in range(4):
            kill_trial(server, tmp_path / str(seed), seed)


def by_id(documents):
    return {document.id: document for document in documents}


@pytest.mark.parametrize("step", ["insert", "append", "entries"])  # the last is after the commit
def test_ctrl_c_leaves_a_write_whole_or_undone(step, tmp_path, monkeypatch):
    old, new = [Document("qbk", source="s")], [Document(f"qcm {i}", source="s") for i in range(3)]
    index, method = HybridIndex(tmp_path, embedder=HashEmbedder()), getattr(Database, step)
    index.add(old)

    def interrupted(*arguments):
        method(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Database, step, interrupted)
        index.replace("s", new)
    assert_agrees(index, by_id(new if step == "entries" else old), HashEmbedder())
    index.replace("s", new)
    assert_agrees(index, by_id(new), HashEmbedder())


def test_a_full_disk_keeps_what_was_done(tmp_path):
    index, texts = HybridIndex(tmp_path, embedder=WordEmbedder(256)), [f"w{i}" for i in range(600)]
    index.store.database.writer.all("PRAGMA max_page_count = 40")
    with pytest.raises(StorageError, match="full"):
        index.add(texts)
    kept = len(index)
    assert 0 < kept == len(index.search("w", 999, mode="dense")) < 600
    index.store.database.writer.all("PRAGMA max_page_count = 100000")
    index.embedder.documents.clear()
    index.add(texts)
    assert (len(index), index.embedder.documents) == (600, texts[kept:])


def test_a_killed_writers_partial_file_is_swept_up(tmp_path):
    old, recent = tmp_path / "a.1.partial", tmp_path / "a.2.partial"
    old.touch()
    recent.touch()
    os.utime(old, (0, time.time() - files.ABANDONED_SECONDS - 1))
    with files.replacing(tmp_path / "a"):
        pass
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "a.2.partial"]


@forks
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_killed_process_leaves_no_text_and_the_next_cleans_up(tmp_path, monkeypatch):
    def search():
        index = HybridIndex(embedder=WordEmbedder())
        index.add(["zqsecret"])
        index.search("zqsecret")
        return index

    def die():
        with search():
            os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    child = multiprocessing.get_context("fork").Process(target=die)
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    for path in tmp_path.rglob("*"):
        assert path.is_dir() or b"zqsecret" not in path.read_bytes()
        os.utime(path, (0, 0))
    search().close()
    assert list(tmp_path.iterdir()) == []
