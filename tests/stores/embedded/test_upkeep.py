import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pytest import approx

from hybrid_rag import Analyzer, Document, HybridIndex
from hybrid_rag.errors import SnapshotExpiredError, StorageError
from tests.fakes import WordEmbedder, ids
from tests.oracle import bm25


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_backup_of_a_live_index_is_one_commit(tmp_path):
    index = HybridIndex(tmp_path / "live", embedder=WordEmbedder(8))

    def write():
        writer = HybridIndex(tmp_path / "live", embedder=WordEmbedder(8))
        for version in range(30):
            writer.replace("s", [Document(f"oak {i}", metadata={"v": version}) for i in range(9)])

    index.replace("s", [Document(f"oak {i}", metadata={"v": None}) for i in range(9)])
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        for _ in range(5):
            index.backup(tmp_path / "backup")
            with HybridIndex(tmp_path / "backup", embedder=WordEmbedder(8)) as backup:
                hits = backup.search("oak")
            assert [hit.metadata for hit in hits] == [hits[0].metadata] * 9
        writing.result()


def test_a_backup_does_not_go_over_other_files(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(StorageError, match="other files"):
        HybridIndex(embedder=None).backup(tmp_path)


def test_compaction_erases_text_and_gives_space_back(tmp_path):
    index = HybridIndex(tmp_path, embedder=WordEmbedder(8))
    secret = {"title": "zq1", "metadata": {"k": "zq2"}, "source": "zq3", "payload": "zq4"}
    index.add(["oak", *(Document("zqsecret " * 400, id=f"zq5{i}", **secret) for i in range(200))])
    other = HybridIndex(tmp_path, embedder=WordEmbedder(8))
    assert len(other.search("zqsecret")) == 10
    other.add([f"elm {i}" for i in range(9)])  # so that it has postings to save
    before = len(on_disk(tmp_path))
    index.delete(source="zq3")
    index.compact()
    assert len(on_disk(tmp_path)) < before / 3
    other.close()
    assert not any(word in on_disk(tmp_path) for word in b"zqsecret zq1 zq2 zq3 zq4 zq5".split())
    assert index.search("oak")[0].text == "oak"


def test_iteration_that_a_compaction_overtakes_says_so():
    index = HybridIndex(embedder=None)
    names = index.add([f"w{i}" for i in range(600)])
    documents = iter(index)
    next(documents)
    index.delete(names[-1:])
    index.compact()
    with pytest.raises(SnapshotExpiredError):
        list(documents)


def test_another_analyzer_embeds_nothing(tmp_path):
    HybridIndex(tmp_path, embedder=WordEmbedder()).add([Document("restarting", id="a")])
    index = HybridIndex(tmp_path, embedder=WordEmbedder(), analyzer=Analyzer(language=None))
    assert index.search("restart", mode="bm25") == []
    assert (ids(index.search("restarting")), index.embedder.documents) == (["a"], [])


@pytest.mark.parametrize("read_only", [False, True])
def test_an_index_of_format_version_1_still_opens(read_only, tmp_path):
    """Never make this folder again: it stands for the indexes that users have."""
    folder = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "index")
    fields = {"metadata": {"year": 2023, "tags": ["u"]}, "source": "s.md", "payload": {"p": None}}
    documents = [
        Document("café 报销 🙂 \ud800\0", id="条款-7", index_text="oak"),
        Document("oak oak elm", id="a", title="ash", **fields),
    ]
    with HybridIndex(folder, read_only=read_only) as index:
        assert list(index) == documents
        scores = {hit.id: hit.score for hit in index.search("oak ash")}
        assert scores == approx(bm25([Document("oak", id="条款-7"), documents[1]], "oak ash", k1=2))
        hits = index.search("", vector=[1, 0], mode="dense")
        assert {hit.id: hit.score for hit in hits} == approx({"a": 0.6, "条款-7": 0})
        assert ids(index.search("oak", filter={"$source": "s.md", "tags": "u"})) == ["a"]
        assert "云枢网关" in index.analyzer.words
        if not read_only:
            assert index.delete(["a"]) == 1
            index.compact()
            assert ids(index.search("oak")) == ["条款-7"]
