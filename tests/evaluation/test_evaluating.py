import json
import subprocess
import sys
from statistics import fmean

import pytest
import pytrec_eval
from pytest import approx

from hybrid_rag import Document, HybridIndex, HybridRagError, chunk, evaluate
from tests.fakes import Scorer, WordEmbedder

JUDGED = {"cats": "cat 1", "dogs": ["dog"], "zebra": "dog"}


class Fixed:
    def __init__(self, **found):
        self.found = found

    def search(self, query, k):
        return self.found.get(query, [])


@pytest.fixture
def index():
    with HybridIndex(embedder=WordEmbedder()) as index:
        index.add([Document("cats nap", id="cat 1"), Document("dogs bark", id="dog")])
        yield index


def test_an_index_is_compared_with_its_legs(index):
    report = evaluate(index, JUDGED, rerank=Scorer())
    assert list(report) == ["bm25", "dense", "hybrid", "hybrid+rerank"]
    assert report["bm25"].per_query["mrr"] == {"q1": 1, "q2": 1, "q3": 0}  # no hits count as 0
    assert report["bm25"]["top1"] == approx(2 / 3)
    assert report.compare("bm25", metric="recall").mean == approx(-1 / 3)
    summary = json.loads(report.to_json())["pipelines"]
    assert summary["dense"]["metrics"]["recall"] == 1
    assert [miss["query"] for miss in summary["bm25"]["misses"]] == ["zebra"]


def test_tied_hits_are_scored_in_the_order_returned():
    with HybridIndex(embedder=None) as index:
        index.add([Document("same", id=id) for id in "abc"])
        assert evaluate(index, {"same": "a"})["bm25"]["mrr"] == 1


def test_misses_come_worst_first_and_repeats_count_once():
    report = evaluate(Fixed(cats=["x", "x", "cat 1"], dogs=["dog"]), JUDGED)
    assert [(m.query, m.rank) for m in report["pipeline"].misses] == [("zebra", None), ("cats", 2)]


def test_trec_eval_reads_the_same_scores_from_the_run_files(tmp_path):
    pipeline = Fixed(cats=["cat%201", "cat 1"], dogs=["dog", "z"], zebra=["a\tb", "z", "dog"])
    report = evaluate({"../my run": pipeline}, JUDGED)
    qrels, run = report.write_runs(tmp_path)
    assert run.parent == tmp_path
    oracle = pytrec_eval.RelevanceEvaluator(
        pytrec_eval.parse_qrel(qrels.read_text().splitlines()), ["recip_rank"]
    ).evaluate(pytrec_eval.parse_run(run.read_text().splitlines()))
    mean = fmean(values["recip_rank"] for values in oracle.values())
    assert report["../my run"]["mrr"] == approx(mean) == approx((1 / 2 + 1 + 1 / 3) / 3)


def test_tables_are_aligned_and_hold_no_control_characters():
    report = evaluate({"中文": Fixed(), "e\x1b[2J": Fixed()}, {"a\x1b[2J\nb": "x"})
    header, wide, narrow = str(report).splitlines()[:3]
    assert len(header) + 2 == len(wide) + 2 == len(narrow)  # 中文 takes four columns
    assert "Nothing relevant was found" in str(report)
    assert "\x1b" not in str(report) + report.format_misses("中文")
    assert "a\ufffd[2J b" in report.format_misses("中文")


def test_absent_ids_and_unjudged_queries_are_reported(index):
    report = evaluate(index, {"cats": ["cat 1", "lion"], "dogs": [], "nap": {"dog": 0}})
    assert (len(report.judgments), report["bm25"]["recall"]) == (1, 0.5)
    assert "1 of 2 relevant ids, such as 'lion'" in report.notes[0]
    assert "no relevant document: 2" in report.notes[1]


def test_a_filter_applies(index):
    report = evaluate(index, JUDGED, filter={"$id": "dog"})
    assert report["dense"].run["q1"] == ["dog"]
    assert "filtered index" in report.notes[0]


def test_chunks_are_judged_by_source():
    with HybridIndex(embedder=None) as index:
        index.add(chunk([Document("Cats. Cats.", id="a"), Document("Cats nap.", id="b")], 9))
        with pytest.raises(HybridRagError, match="by='source'"):
            evaluate(index, {"cats": "b"})
        assert evaluate(index, {"cats": "b"}, k=2, by="source")["bm25"].run == {"q1": ["a", "b"]}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"judgments": {"cats": "lion"}}, "such as 'lion', is in the index. Its ids look like"),
        ({"judgments": {}}, "no query"),
        ({"judgments": "absent.csv"}, "Cannot read absent.csv"),
        ({"pipelines": {"a": 3}}, "search"),
        ({"pipelines": Fixed(cats=[None])}, "must return hits or ids"),
        ({"pipelines": Fixed(), "rerank": True}, "goes with an index"),
        ({"baseline": "x"}, "baseline"),
        ({"by": "title"}, "by must be"),
        ({"k": 0}, "k must be"),
    ],
)
def test_bad_arguments_are_named(index, options, cause):
    with pytest.raises(HybridRagError, match=cause):
        evaluate(**{"pipelines": index, "judgments": JUDGED, **options})


def test_evaluation_loads_on_first_use():
    loaded = "print('hybrid_rag.evaluation' in sys.modules)"
    code = f"import sys, hybrid_rag; {loaded}; hybrid_rag.tune; {loaded}"
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"False", b"True"]
