"""A made-up model cache, with the hub out of reach."""

import json

import pytest

from hybrid_rag import Embedder, HybridIndex
from hybrid_rag.errors import ModelError
from hybrid_rag.models.hub import ModelFiles

CONFIG = {"model_type": "bert", "hidden_act": "gelu", "hidden_size": 8, "num_hidden_layers": 1}
DESCRIPTIONS = {
    "config.json": json.dumps(CONFIG),
    "modules.json": json.dumps([{"type": "Transformer"}, {"type": "Pooling"}]),
    "1_Pooling/config.json": json.dumps({"pooling_mode": "mean"}),
}


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    def download(name, **_):
        calls.append(name)
        raise ConnectionError("no route")

    calls = []
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    return calls


def cache(root, files):
    model = root / "models--example--tiny"
    paths = {f"snapshots/{'0' * 40}/{name}": content for name, content in files.items()}
    for name, content in {"refs/main": "0" * 40, **paths}.items():
        (model / name).parent.mkdir(parents=True, exist_ok=True)
        (model / name).write_text(content)


@pytest.mark.parametrize("weights", ["model.safetensors", "pytorch_model.bin"])
def test_cached_weights_of_either_kind_need_no_download(weights, tmp_path, downloads):
    cache(tmp_path, {**DESCRIPTIONS, "tokenizer.json": "", weights: ""})
    found = ModelFiles("example/tiny", ["modules.json"]).fetch_weights()
    assert (found, downloads) == (weights == "model.safetensors", [])


@pytest.mark.parametrize("files", [{}, DESCRIPTIONS], ids=["nothing", "no weights"])
def test_an_index_says_what_to_download_and_how(files, tmp_path, downloads):
    cache(tmp_path, files)
    index = HybridIndex(embedder="example/tiny")
    assert (index.search("oak"), downloads) == ([], [])
    with pytest.raises(ModelError, match=r"no route.*hf download example/tiny"):
        index.add(["oak"])
    assert len(index) == 0


def test_damaged_model_files_are_named(tmp_path, downloads):
    cache(
        tmp_path,
        {**DESCRIPTIONS, "tokenizer.json": "{", "model.safetensors": "\2" + 7 * "\0" + "{}"},
    )
    with pytest.raises(ModelError, match=r"tiny.*damaged or incomplete"):
        Embedder("example/tiny")
