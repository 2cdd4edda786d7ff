"""Runs every notebook, and checks what is saved in it."""

import json
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parent.parent / "notebooks"
ABSOLUTE_PATH = re.compile(r"(?<![\w.<])/(?:home|root|Users|tmp|opt|work|var)/|[A-Z]:\\\\Users")

each_notebook = pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem
)


@each_notebook
@pytest.mark.usefixtures("default_embedder", "default_reranker")
def test_it_runs(path):
    notebook = nbformat.read(path, as_version=4)
    for name in re.findall(
        r'"text-generation",\s*"(.+?)"', "".join(c.source for c in notebook.cells)
    ):
        download_or_skip(name)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": FOLDER}}).execute()


def download_or_skip(name):
    from huggingface_hub import snapshot_download

    try:
        snapshot_download(name, allow_patterns=["*.json", "model.safetensors"])
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")


@each_notebook
def test_it_is_saved_with_clean_outputs(path):
    cells = [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
    outputs = [output for cell in cells for output in cell.outputs]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"] == []
    for output in outputs:
        output.get("data", {}).pop("image/png", None)
    assert outputs and not ABSOLUTE_PATH.search(json.dumps(outputs))
