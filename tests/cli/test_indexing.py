from pathlib import Path

import pytest

from hybrid_rag import Analyzer, HybridIndex
from hybrid_rag.errors import ModelError
from hybrid_rag.models.embedder import Embedder

SAMPLE = Path(__file__).parents[2] / "examples" / "sample"


@pytest.mark.parametrize("command", ["search x", "info", "remove x", "eval q", "tune q --save"])
def test_only_index_creates_an_index(run, tmp_path, command):
    assert "no index in ix" in run(*command.split(), code=1).err
    assert not list(tmp_path.iterdir())


def test_no_index_is_made_of_nothing(run, tmp_path):
    assert "No such file" in run("index", "absent", code=1).err
    assert not list(tmp_path.iterdir())


def test_a_bad_file_is_reported_and_the_rest_indexed(run, tmp_path):
    (tmp_path / "good.md").write_text("oak")
    (tmp_path / "old.txt").write_bytes("报销".encode("gb18030"))
    result = run("index", ".", "--embedder", "none", "--json", code=3)
    assert result.json()["added"] == 1 and "--encoding" in result.err
    assert "1 added" in run("index", "old.txt", "--encoding", "gb18030").out
    assert run("search", "报销", "--json").json()[0]["title"] == "old"


def test_the_index_may_lie_in_its_source(run, tmp_path):
    (tmp_path / "a.md").write_text("oak")
    run("index", ".", "--embedder", "none")
    again = run("index", ".")
    assert "1 unchanged" in again.out and not again.err


def test_info_and_remove(run, indexed, tmp_path):
    indexed({"text": "oak"}, {"text": "elm"})
    facts = run("info", "--sources", "--json").json()
    assert (facts["documents"], facts["sources"]) == (2, {str(tmp_path / "r.jsonl"): 2})
    assert "nothing from r" in run("remove", "r", code=1).err
    assert "2 removed" in run("remove", "r.jsonl").out
    assert ["documents", "0"] in map(str.split, run("info").out.splitlines())


def test_a_new_language_keeps_custom_words(run, tmp_path):
    HybridIndex("ix", embedder=None, analyzer=Analyzer(words=["云枢网关"])).close()
    (tmp_path / "a.md").write_text("Die Häuser", "utf-8")
    run("index", "a.md", "--language", "german")
    assert len(run("search", "Haus", "--json").json()) == 1
    with HybridIndex("ix") as index:
        assert "云枢网关" in index.analyzer("云枢网关")


def test_the_sample_with_the_default_model(run, monkeypatch):
    try:
        Embedder()
    except ModelError as error:
        pytest.skip(f"The default model is out of reach: {error}")
    run("index", SAMPLE)
    for query, name in {
        "降低显存消耗的微调技术": "lora",
        "ERR_5021": "err-5021",
        "FlashAttention-2": "flash-attention-2",
        "X-200Pro": "x-200pro",
        "第 1043 条": "rule-1043",
    }.items():
        assert run("search", query, "--json").json()[0]["id"] == str(
            SAMPLE.resolve() / f"{name}.md"
        )
    monkeypatch.setattr(Embedder, "__init__", lambda *_, **__: pytest.fail("A model was loaded."))
    assert "0 added, 0 changed, 0 removed, 12 unchanged" in run("index", SAMPLE).out
    assert run("search", "虚构", "--mode", "bm25", "--json").json() == []


def test_remove_takes_folders_and_files_that_overlap(run, tmp_path):
    for name in ("a/x.md", "a/deep/y.md", "ab/z.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("lamp")
    run("index", "a", "ab", "--embedder", "none")
    assert run("remove", "a", "a/x.md").out == "2 removed. Documents left: 1.\n"
