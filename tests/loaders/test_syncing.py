import json
import os
import random
import shutil

import pytest

from hybrid_rag import Document, HybridIndex
from hybrid_rag.loaders import Changes, LoadError, remove, sync
from tests.fakes import WordEmbedder


def records(**texts):
    return "\n".join(json.dumps({"id": id, "text": text}) for id, text in texts.items())


def texts(index):
    return sorted(document.text for document in index)


def ignore(problem):
    pass


@pytest.fixture
def index():
    with HybridIndex(embedder=None) as index:
        yield index


def test_only_new_text_is_embedded(write, tmp_path, monkeypatch):
    embedder = WordEmbedder()
    index = HybridIndex(embedder=embedder)
    write("n/a.md", "# A\noak")
    write("n/r.jsonl", records(x="elm", y="fir", z="ash"))
    assert sync(index, tmp_path / "n") == Changes(4, 0, 0, 0)
    embedder.documents.clear()
    monkeypatch.chdir(tmp_path / "n")
    assert sync(index, [".", "../n/a.md", "r.jsonl"]) == Changes(0, 0, 0, 4)
    (tmp_path / "n/a.md").rename(tmp_path / "n/b.md")
    write("n/r.jsonl", records(x="elm", y="yew"))
    assert sync(index, ".") == Changes(added=1, changed=1, removed=2, unchanged=1)
    assert embedder.documents == ["yew"]
    assert texts(index) == ["elm", "oak", "yew"]


def test_equal_names_and_ids_stay_apart_and_stable(index, write, tmp_path):
    for side in "ab":
        write(f"{side}/note.md", f"note {side}")
        write(f"{side}/r.jsonl", records(x=f"record {side}"))
    index.add([Document("by hand", id="y")])
    write("c.jsonl", records(y="record c"))
    notes = []
    for name in ("a", "b", "c.jsonl"):
        sync(index, tmp_path / name, report=notes.append)
    assert len(index) == 6 and len(notes) == 2
    assert [d.text for d in index.get(["x", "y"])] == ["record a", "by hand"]
    assert sync(index, [tmp_path / "b", tmp_path / "a"], report=ignore) == Changes(0, 0, 0, 4)
    assert remove(index, tmp_path / "a") == 2
    assert sync(index, tmp_path / "b", report=ignore) == Changes(0, 0, 0, 2)


def test_a_record_that_moves_between_files_keeps_its_id(index, write, tmp_path):
    write("b.jsonl", records(x="oak", y="elm"))
    sync(index, tmp_path)
    write("a.jsonl", records(x="oak"))
    write("b.jsonl", records(y="elm"))
    sync(index, tmp_path)
    assert {d.id: d.source[-7:] for d in index} == {"x": "a.jsonl", "y": "b.jsonl"}


@pytest.mark.parametrize("damage", [b"", b"\xff\xfe", b'{"id": "x", "text": "oak"}\n{"id": "y'])
def test_a_damaged_file_loses_nothing(index, write, tmp_path, damage):
    write("r.jsonl", records(x="oak", y="elm"))
    sync(index, tmp_path)
    write("r.jsonl", damage)
    problems = []
    sync(index, tmp_path, report=problems.append)
    assert texts(index) == ["elm", "oak"] and len(problems) == 1


def test_missing_and_unnamed_sources_lose_nothing(index, write, tmp_path):
    paths = [write("notes/a.md", "oak").parent, write("notes2/a.md", "elm").parent]
    sync(index, paths)
    shutil.rmtree(paths[1])
    assert sync(index, paths[0]).removed == 0
    with pytest.raises(LoadError, match="No such file"):
        sync(index, paths)
    sync(index, paths, report=ignore)
    assert texts(index) == ["elm", "oak"]


def test_a_folder_that_cannot_be_listed_loses_nothing(index, write, tmp_path, monkeypatch):
    write("sub/a.md", "oak")
    sync(index, tmp_path)
    scandir, problems = os.scandir, []

    def denied(path):
        if str(path).endswith("sub"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", denied)
        sync(index, tmp_path, report=problems.append)
    assert texts(index) == ["oak"] and "denied" in str(problems[0])


def test_after_any_history_the_index_holds_what_the_files_do(index, write, tmp_path):
    rng, files, expected = random.Random(0), {}, {}
    for step in range(80):
        name = f"{rng.choice('abc')}.jsonl"
        files[name] = {
            id: f"{name} {id} {step // 9}" for id in rng.sample("wxyz", rng.randrange(4))
        }
        path = write(name, records(**files[name]))
        if not files[name]:
            path.unlink()
        if rng.random() < 0.4:
            sync(index, tmp_path, report=ignore)
            expected = dict(files)
        elif files[name]:
            sync(index, path, report=ignore)
            expected[name] = files[name]
        assert texts(index) == sorted(text for file in expected.values() for text in file.values())
