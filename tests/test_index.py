import asyncio
import copy
import json
import os
import pickle
import subprocess
import sys
import time

import jieba
import numpy as np
import pytest

from hybrid_rag import RRF, Analyzer, Document, HybridIndex, HybridRagError
from tests.fakes import Scorer, WordEmbedder, ids

MODES = ["hybrid", "bm25", "dense"]


def build(path=None, embedder=None, **texts):
    index = HybridIndex(path, embedder=embedder or WordEmbedder())
    index.add([Document(text, id=id) for id, text in texts.items()])
    return index


def python(code, *arguments, **environment):
    command = [sys.executable, "-W", "error", "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, env=os.environ | environment, check=False)


def test_k_above_the_corpus_size():
    hits = build(a="blue kettle", b="green lamp").search("lamp", k=50)
    assert ids(hits) == ["b", "a"]
    assert hits[1].trace["bm25"] == {"rank": None, "score": 0, "terms": {}}


@pytest.mark.parametrize("mode", MODES)
def test_nothing_to_find(mode):
    assert build().search("lamp", mode=mode) == []
    assert build(a="lamp").search("", mode=mode) == build(a="lamp").search(" \n", mode=mode) == []
    assert build(a="").search("lamp", mode=mode) == []


@pytest.mark.parametrize("mode", MODES)
def test_equal_texts_go_by_id_whatever_the_history(mode, tmp_path):
    names = [f"{i:03}" for i in range(130)]
    for order in (names, names[::-1]):
        build(tmp_path / order[0], **dict.fromkeys(order, "see manual")).close()
        index = HybridIndex(tmp_path / order[0], embedder=WordEmbedder())
        assert ids(index.search("manual", mode=mode)) == names[:10]


@pytest.mark.parametrize(
    "options", [{}, {"fusion": "rrf"}, {"fusion": "linear"}, {"rerank": Scorer()}]
)
def test_a_larger_k_only_extends_the_list(options):
    index = build(**{f"d{i}": f"item {i} of {i % 7}" for i in range(90)})
    longest = index.search("item 3", 50, **options)
    assert len(longest) == 50
    assert all(index.search("item 3", k, **options) == longest[:k] for k in (1, 2, 4, 8, 30))
    assert all({"rank", "score"} <= longest[0].trace[leg].keys() for leg in ("bm25", "dense"))


@pytest.mark.parametrize("mode", MODES)
def test_upsert_and_delete(mode):
    index = build(a="oak", b="elm")
    index.add([Document("pine", id="a")])
    assert index.delete(["b", "unknown"]) == 1
    assert index.search("oak elm pine", mode=mode) == build(a="pine").search(
        "oak elm pine", mode=mode
    )
    assert [document.text for document in index] == ["pine"]


def test_replace_leaves_no_stale_chunk_and_embeds_only_what_is_new():
    index = build(other="other")
    index.replace("m.md", ["one", "two", "three"])
    index.replace("n.md", [Document("one")])
    index.replace("m.md", ["two", "four"])
    assert sorted((d.source or "", d.text) for d in index) == [
        ("", "other"),
        ("m.md", "four"),
        ("m.md", "two"),
        ("n.md", "one"),
    ]
    assert index.embedder.documents == ["other", "one", "two", "three", "four"]
    assert (index.delete(source="m.md"), len(index)) == (2, 2)


def test_any_string_is_an_id():
    names = ["faq/1", "条款-7", "007", "7", "a\0b", "\ud800"]
    index = build(**dict.fromkeys(names, "x"))
    assert [document.id for document in index.get([*names, "unknown"])] == names
    assert (index.delete(names[:3]), "7" in index, "007" in index) == (3, True, False)


def test_adding_twice_adds_and_embeds_nothing():
    index = build()
    assert index.add(["oak", "elm", "ash"]) == index.add(["oak", "elm", "ash"])
    assert (len(index), len(index.embedder.documents)) == (3, 3)


@pytest.mark.parametrize(
    "arguments", [{}, {"filter": {}}, {"ids": "a"}, {"ids": ["a"], "filter": {}}]
)
def test_delete_never_guesses(arguments):
    index = build(a="oak")
    with pytest.raises(HybridRagError):
        index.delete(**arguments)
    assert (index.delete([]), len(index)) == (0, 1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda index: index.add("oak"), "must be a list"),
        (lambda index: index.add(["oak", 3]), "position 1"),
        (lambda index: index.add(["oak"], vectors=[[1, 2]]), "64 dimensions"),
        (lambda index: index.add(["oak"], vectors=np.zeros((1, 64))), "zeros"),
        (lambda index: index.add(["oak", "elm"], vectors=np.ones((1, 64))), "expected 2"),
        (lambda index: index.search(["oak"]), "search_batch"),
        (lambda index: index.search("oak", k=-1), "k must be"),
        (lambda index: index.search("oak", mode="sparse"), "sparse"),
        (lambda index: index.search("oak", fusion="max"), "max"),
        (lambda index: index.search("oak", vector=[1, 2]), "dimensions"),
        (lambda index: index.search("oak", vector=[np.nan] * 64), "NaN"),
        (lambda index: index.search("x" * 100_001), "100,000"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(call, cause):
    index = build(a="ash")
    with pytest.raises(HybridRagError, match=cause):
        call(index)
    assert len(index) == 1


def test_settings_are_stored(tmp_path):
    with HybridIndex(tmp_path, embedder=None, analyzer=Analyzer(words=["云枢网关"]), k1=2) as index:
        index.add(["云枢网关已上线", "网关"])
        expected = index.search("云枢网关")
    assert HybridIndex(tmp_path).search("云枢网关") == expected
    fresh = HybridIndex(embedder=None, k1=2)
    fresh.add(["云枢网关已上线", "网关"])
    assert (
        HybridIndex(tmp_path, analyzer=Analyzer()).search("云枢网关")
        == fresh.search("云枢网关")
        != expected
    )


def test_configured_defaults_are_stored(tmp_path):
    build(tmp_path, a="oak").configure(fusion=RRF(k=9), b=0.5)
    index = HybridIndex(tmp_path, embedder=WordEmbedder())
    assert (index.search("oak")[0].score, index.bm25.parameters.b) == (2 / 10, 0.5)


def test_own_objects_are_passed_again(tmp_path):
    analyzer = Analyzer(segmenter=jieba.Tokenizer())
    HybridIndex(tmp_path / "s", embedder=None, analyzer=analyzer).add(["报销"])
    with pytest.raises(HybridRagError, match="segmenter"):
        HybridIndex(tmp_path / "s")
    build(tmp_path / "e", a="oak").close()
    assert ids(HybridIndex(tmp_path / "e").search("oak", mode="bm25")) == ["a"]
    with pytest.raises(HybridRagError, match="WordEmbedder"):
        HybridIndex(tmp_path / "e").search("oak")
    with pytest.raises(HybridRagError, match="needs a vector"):
        HybridIndex(tmp_path / "e", embedder=None).add(["elm"])


@pytest.mark.parametrize("other", [{"seed": 1}, {"size": 32}])
def test_another_embedder_is_refused(tmp_path, other):
    first, second = WordEmbedder(), WordEmbedder(**other)
    first.model_name, second.model_name = "first", "second"
    build(tmp_path, first, a="oak").close()
    with pytest.raises(HybridRagError, match=r"first.*second"):
        HybridIndex(tmp_path, embedder=second)
    second.model_name = "first"
    with pytest.raises(HybridRagError, match="weights"):
        HybridIndex(tmp_path, embedder=second)
    assert ids(HybridIndex(tmp_path, embedder=first).search("oak")) == ["a"]


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: np.full(64, np.nan)])
def test_a_failing_embedder_loses_nothing(fault):
    class Flaky(WordEmbedder):
        broken = True

        def vector(self, text):
            return fault() if self.broken and text == "w299" else super().vector(text)

    index, texts = build(embedder=Flaky()), [f"w{i}" for i in range(300)]
    with pytest.raises((ZeroDivisionError, HybridRagError)):
        index.add(texts)
    kept = len(index)
    assert (
        kept
        == len(index.search("w", 999, mode="bm25"))
        == len(index.search("w", 999, mode="dense"))
        > 0
    )
    index.embedder.broken, index.embedder.documents = False, []
    index.add(texts)
    assert (len(index), index.embedder.documents) == (300, texts[kept:])


def test_reopening_analyses_and_embeds_no_document(tmp_path, monkeypatch):
    HybridIndex(tmp_path, embedder=WordEmbedder(8)).add(
        [f"w{i % 50} v{i % 211}" for i in range(10_000)]
    )
    analysed, analyze = [], Analyzer.__call__
    monkeypatch.setattr(
        Analyzer, "__call__", lambda self, text: analysed.append(text) or analyze(self, text)
    )
    index = HybridIndex(tmp_path, embedder=WordEmbedder(8))
    assert index.search("w7 v9")[0].text == index.search("w7 v9")[0].text == "w7 v9"
    assert (analysed, index.embedder.documents) == (["w7 v9"] * 2, [])


def test_hits_are_plain_and_the_callers_own():
    index = HybridIndex(embedder=WordEmbedder())
    index.add([Document("oak", metadata={"tags": ["u"]}, payload={"p": 1})])
    [hit] = index.search("oak", rerank=Scorer())
    assert json.loads(json.dumps([hit.score, hit.trace])) == [hit.score, hit.trace]
    hit.metadata["tags"].append("v")
    assert [(h.metadata, h.payload) for h in index.search("oak", rerank=Scorer())] == [
        ({"tags": ["u"]}, {"p": 1})
    ]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda index: pickle.loads(pickle.dumps(index))])
@pytest.mark.parametrize("on_disk", [False, True])
def test_a_copy_gives_the_same_results(clone, on_disk, tmp_path):
    index = build(tmp_path if on_disk else None, a="oak", b="elm")
    assert (
        clone(index).search("oak") == clone(index.pipeline()).search("oak") == index.search("oak")
    )


async def test_a_slow_embedder_does_not_block_the_event_loop():
    index, ticks = build(a="oak"), 0
    index.embedder.embed_query = lambda text: time.sleep(0.2) or index.embedder.vector(text)
    search = asyncio.ensure_future(index.asearch("oak"))
    while not search.done():
        ticks += 1
        await asyncio.sleep(0.001)
    assert ticks > 2
    assert await search == index.search("oak")


def test_a_quiet_guest_in_any_locale(tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    build(tmp_path / "index", a="café 报销 🙂 \ud800\0")
    code = """
import sys, hybrid_rag
assert not {"numba", "torch", "onnxruntime", "qdrant_client"} & sys.modules.keys()
saved = hybrid_rag.HybridIndex(sys.argv[1], embedder=None)
index = hybrid_rag.HybridIndex(embedder=None)
index.add(saved, vectors=[[1, 0]])
[hit] = index.search("\\u62a5\\u9500", vector=[1, 0])
assert hit.text == "caf\\xe9 \\u62a5\\u9500 \\U0001f642 \\ud800\\0"
"""
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = python(code, tmp_path / "index", TMPDIR=str(temporary), **locale)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert list(temporary.iterdir()) == []


def test_one_folder_opens_many_times(tmp_path):
    first, second = HybridIndex(tmp_path, embedder=None), HybridIndex(tmp_path)
    first.add([Document("oak", id="a")])
    code = "import sys, hybrid_rag; hybrid_rag.HybridIndex(sys.argv[1]).add(['oak elm'])"
    assert python(code, tmp_path).returncode == 0
    assert [hit.text for hit in second.search("oak")] == ["oak", "oak elm"]
