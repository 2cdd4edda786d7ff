"""Measures ranking quality on judged queries, and tunes an index to them."""

from hybrid_rag.evaluation.beir import read_beir, read_corpus
from hybrid_rag.evaluation.evaluating import evaluate
from hybrid_rag.evaluation.judgments import Judgments
from hybrid_rag.evaluation.query_files import read_judgments
from hybrid_rag.evaluation.report import Report
from hybrid_rag.evaluation.side_by_side import Comparison, compare
from hybrid_rag.evaluation.tuning import tune
from hybrid_rag.evaluation.tuning_report import Tuning

__all__ = [
    "Comparison",
    "Judgments",
    "Report",
    "Tuning",
    "compare",
    "evaluate",
    "read_beir",
    "read_corpus",
    "read_judgments",
    "tune",
]
