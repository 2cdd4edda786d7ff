import shutil
import sqlite3
from contextlib import closing

import pytest

from hybrid_rag import Analyzer, Document, HybridIndex
from hybrid_rag.errors import StorageError
from tests.fakes import WordEmbedder, ids
from tests.stores.embedded.trials import damage_trial


@pytest.fixture
def folder(tmp_path):
    with HybridIndex(tmp_path / "index", embedder=WordEmbedder()) as index:
        index.add([Document(text, id=text, source="s") for text in ("oak", "elm", "ash")])
        index.delete(["ash"])
    return tmp_path / "index"


def execute(folder, script):
    with closing(sqlite3.connect(folder / "index.sqlite")) as sqlite:
        sqlite.executescript(script)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_filter_that_met_a_lost_row_never_answers_without_it(folder):
    execute(folder, "DELETE FROM documents WHERE row = 0")
    with HybridIndex(folder, embedder=WordEmbedder()) as index:
        for _ in range(2):
            with pytest.raises(StorageError, match="row 0 is missing"):
                index.count({"tenant": 1})


def test_damage_is_repaired_or_reported(tmp_path):
    outcomes = {damage_trial(tmp_path, seed, size=100) for seed in range(12)}
    assert {("postings.npz", "right"), ("index.sqlite", "refused")} <= outcomes


@pytest.mark.parametrize(
    "script",
    [
        "DELETE FROM head",
        "DELETE FROM commits WHERE number = 3",
        "DELETE FROM commits WHERE number = 2",
        "DELETE FROM settings WHERE key = 'dimensions'",
        "DELETE FROM catalog WHERE row = 1",
        "DELETE FROM documents WHERE row = 1",
        "DELETE FROM embeddings WHERE row = 1",
        "UPDATE catalog SET source = 't' WHERE row = 1",
        "UPDATE documents SET text = 'eln' WHERE row = 1",
        "DELETE FROM embeddings WHERE row = 1; UPDATE embeddings SET row = 1 WHERE row = 2",
    ],
)
def test_damage_that_sqlite_cannot_see(folder, script):
    execute(folder, script)
    before = (folder / "index.sqlite").read_bytes()
    with (
        pytest.raises(StorageError, match="damaged"),
        HybridIndex(folder, embedder=WordEmbedder()) as index,
    ):
        index.search("oak")
    assert (folder / "index.sqlite").read_bytes() == before


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: execute(folder, "PRAGMA user_version = 2"), "version 2.*Upgrade"),
        (lambda folder: execute(folder, "PRAGMA application_id = 7"), "another program"),
        (lambda folder: (folder / "index.sqlite").write_bytes(b"notes" * 999), "damaged"),
        (lambda folder: (folder / "index.sqlite").write_bytes(b""), "cut short"),
        (lambda folder: (folder / "index.sqlite").rename(folder / "thesis.db"), "other files"),
    ],
)
def test_what_is_not_ours_to_read_is_left_untouched(folder, spoil, cause):
    spoil(folder)
    before = contents(folder)
    with pytest.raises(StorageError, match=cause):
        HybridIndex(folder, embedder=None, k1=2)
    assert contents(folder) == before


def test_rebuilt_postings_are_saved_for_the_next_worker(folder, monkeypatch):
    shutil.rmtree(folder / "cache")
    first = HybridIndex(folder, embedder=None)
    assert len(first) == 2
    analysed, analyze = [], Analyzer.__call__
    monkeypatch.setattr(Analyzer, "__call__", lambda s, t: analysed.append(t) or analyze(s, t))
    assert ids(HybridIndex(folder, embedder=None).search("oaks")) == ["oak"]
    assert analysed == ["oaks"]


def test_another_indexs_cache_is_not_believed(folder, tmp_path):
    with HybridIndex(tmp_path / "other", embedder=WordEmbedder()) as other:
        other.add(["elm", "oak", "ash"])
        other.delete([Document("ash").id])
    shutil.copytree(tmp_path / "other" / "cache", folder / "cache", dirs_exist_ok=True)
    assert ids(HybridIndex(folder, embedder=None).search("oak")) == ["oak"]
