"""Measures ranking quality on judged queries."""

from hybrid_rag.evaluation.beir import read_beir, read_corpus
from hybrid_rag.evaluation.comparison import evaluate
from hybrid_rag.evaluation.judgments import Judgments
from hybrid_rag.evaluation.query_files import read_judgments
from hybrid_rag.evaluation.report import Report

__all__ = ["Judgments", "Report", "evaluate", "read_beir", "read_corpus", "read_judgments"]
