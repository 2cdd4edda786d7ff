"""Every architecture and head, on small random models, against transformers."""

import numpy as np
import pytest
import sentence_transformers
import torch
import transformers
from pytest import approx

from hybrid_rag import CrossEncoder, Embedder, HybridIndex, HybridRagError
from hybrid_rag.models import loading
from hybrid_rag.models.onnx import compiler
from tests.texts import PARAGRAPHS

TEXTS = ["", "oak", PARAGRAPHS[0][:70], PARAGRAPHS[0], " ".join(PARAGRAPHS)]
SIZE = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_attention_heads": 2,
    "num_hidden_layers": 3,
}
FAMILIES = {
    "bert": {},
    "xlm-roberta": {"pad_token_id": 0, "max_position_embeddings": 130, "type_vocab_size": 2},
    "modernbert": {"pad_token_id": 0, "local_attention": 16, "mlp_bias": True},
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HYBRID_RAG_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def fp32(monkeypatch):
    monkeypatch.setattr(compiler, "MIN_COSINE", 2)  # so that no int8 graph passes its check
    monkeypatch.setattr(compiler, "MAX_LOGIT_ERROR", 0)


def save(folder, kind, family, seed=0, **changes):
    torch.manual_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    tokenizer.model_max_length = 128
    if family != "bert":
        tokenizer.model_input_names = ["input_ids", "attention_mask"]
    options = (
        SIZE | FAMILIES[family] | {"vocab_size": len(tokenizer), "initializer_range": 0.2} | changes
    )
    kind.from_config(transformers.AutoConfig.for_model(family, **options)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def save_embedder(folder, family, pooling="mean", seed=0):
    model = sentence_transformers.SentenceTransformer(
        save(folder / "raw", transformers.AutoModel, family, seed)
    )
    model[1].pooling_mode = pooling
    model.save(str(folder / "model"), create_model_card=False)
    return model, folder / "model"


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("pooling", ["cls", "mean"])
def test_embedders(family, pooling, tmp_path, fp32):
    oracle, folder = save_embedder(tmp_path, family, pooling)
    ours = Embedder(folder)
    assert ours.runtime == "onnxruntime"
    assert ours.embed_documents(TEXTS) == approx(oracle.encode(TEXTS), abs=1e-4)


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("bert", {"num_labels": 2}),
        ("xlm-roberta", {"num_labels": 1}),
        ("modernbert", {"num_labels": 1, "classifier_pooling": "cls"}),
        ("modernbert", {"num_labels": 1, "classifier_pooling": "mean"}),
    ],
)
def test_cross_encoders(family, changes, tmp_path, fp32):
    kind = transformers.AutoModelForSequenceClassification
    folder, pairs = (
        save(tmp_path / "model", kind, family, **changes),
        [("elm", t) for t in TEXTS[1:]],
    )
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(
        pairs, padding=True, truncation=True, return_tensors="pt"
    )
    if family != "bert":
        inputs.pop("token_type_ids", None)
    logits = kind.from_pretrained(folder)(**inputs).logits.detach().numpy()
    ours = CrossEncoder(folder)
    assert ours.runtime == "onnxruntime"
    assert ours.score(pairs) == approx(logits @ [-1, 1][-changes["num_labels"] :], abs=1e-4)


def test_a_config_that_is_not_understood_goes_to_sentence_transformers(tmp_path):
    oracle, folder = save_embedder(tmp_path, "bert", "max")
    ours = Embedder(folder)
    assert ours.runtime == "sentence-transformers"
    assert ours.embed_documents(TEXTS) == approx(oracle.encode(TEXTS), abs=1e-4)


def test_a_damaged_graph_is_built_again(tmp_path):
    _, folder = save_embedder(tmp_path, "bert")
    expected = Embedder(folder).embed_query("oak")
    file = max((tmp_path / "cache" / "graphs").iterdir(), key=lambda path: path.stat().st_size)
    whole = file.read_bytes()
    for damaged in (b"", whole[:-9], whole[:9000] + bytes([whole[9000] ^ 64]) + whole[9001:]):
        file.write_bytes(damaged)
        loading._shared_onnx.cache_clear()
        assert np.array_equal(Embedder(folder).embed_query("oak"), expected)
        assert file.read_bytes() == whole


def test_an_index_notices_new_weights_behind_a_name(tmp_path):
    _, folder = save_embedder(tmp_path, "bert")
    HybridIndex(tmp_path / "index", embedder=folder).add(["oak"])
    save_embedder(tmp_path, "bert", seed=1)
    with pytest.raises(HybridRagError, match="weights"):
        HybridIndex(tmp_path / "index").search("oak")
