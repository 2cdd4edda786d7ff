import subprocess
import sys
from importlib.metadata import version


def run_alone(*arguments):
    """A command's output, and the modules that it imported."""
    command = [sys.executable, "-X", "importtime", "-m", "hybrid_rag", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return result.stdout, {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


def test_version():
    assert run_alone("--version")[0] == f"hybrid-rag {version('hybrid-rag')}\n"


def test_help_loads_nothing_heavy():
    out, imported = run_alone("--help")
    assert "search" in out and "typer" in imported
    assert not imported & {"numba", "onnxruntime", "qdrant_edge", "rich", "bibtexparser", "scipy"}


def test_a_keyword_search_loads_no_reader_model_or_evaluation(indexed):
    indexed({"id": "a", "text": "lamp"})
    out, imported = run_alone("search", "lamp", "--json", "--index", "ix")
    assert "lamp" in out and "typer" in imported
    assert not imported & {"hybrid_rag.loaders", "hybrid_rag.evaluation", "onnxruntime", "rich"}
