"""Published models against sentence-transformers in fp32."""

import pickle
import socket
import sys

import numpy as np
import pytest
import sentence_transformers
from pytest import approx

from hybrid_rag import CrossEncoder, Embedder, HybridIndex, HybridRagError
from hybrid_rag.models import loading
from hybrid_rag.models.onnx import compiler
from tests.texts import PARAGRAPHS, QUERIES

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
E5 = "intfloat/e5-small-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
MS_MARCO = "cross-encoder/ms-marco-MiniLM-L6-v2"
TEXTS = [*PARAGRAPHS, " ".join(PARAGRAPHS)]
FP32 = {"device": "cpu", "model_kwargs": {"dtype": "float32"}}


@pytest.fixture(params=["this CPU's graph", "the graph for CPUs without VNNI"])
def either_graph(request, monkeypatch):
    if "without" in request.param:
        monkeypatch.setattr(compiler, "int8_saturates", lambda: True)
    loading._shared_onnx.cache_clear()
    yield
    loading._shared_onnx.cache_clear()


@pytest.mark.parametrize(
    ("name", "query", "passage"), [(None, "", ""), (MINILM, "", ""), (E5, "query: ", "passage: ")]
)
def test_vectors_agree_with_fp32(name, query, passage, request, either_graph):
    ours = Embedder(name or request.getfixturevalue("default_embedder").name)
    oracle = sentence_transformers.SentenceTransformer(ours.name, **FP32)
    expected = oracle.encode([query + q for q in QUERIES] + [passage + text for text in TEXTS])
    found = np.vstack([*map(ours.embed_query, QUERIES), ours.embed_documents(TEXTS)])
    assert ours.runtime == "onnxruntime"
    assert (found * expected).sum(axis=1).mean() >= 0.998
    assert np.array_equal(ours.embed_documents(TEXTS[2:3])[0], found[len(QUERIES) + 2])


@pytest.mark.parametrize("name", [None, MS_MARCO])
def test_scores_agree_with_fp32(name, request, either_graph):
    ours = CrossEncoder(name or request.getfixturevalue("default_reranker").name)
    pairs = [(query, text) for query in QUERIES for text in TEXTS]
    expected = sentence_transformers.CrossEncoder(ours.name, **FP32).predict(pairs)
    assert ours.runtime == "onnxruntime"
    assert np.abs(ours.score(pairs) - expected).mean() < 0.15
    assert ours.score([]).shape == (0,)


def test_other_models_run_on_sentence_transformers():
    ours = Embedder(MPNET)
    expected = sentence_transformers.SentenceTransformer(MPNET, **FP32).encode(QUERIES)
    assert ours.runtime == "sentence-transformers"
    assert ours.embed_documents(QUERIES) == approx(expected, abs=1e-4)
    index = HybridIndex(embedder=ours)
    index.add(PARAGRAPHS[:5])
    assert index.search(QUERIES[0], mode="dense")[0].text == PARAGRAPHS[3]


@pytest.mark.parametrize(("name", "device"), [(MPNET, "cpu"), (MINILM, "cuda")])
def test_without_the_extra_the_error_says_what_to_install(name, device, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(HybridRagError, match="pip install sentence-transformers"):
        Embedder(name, device=device)


def test_prompts_are_applied_once_and_remembered(tmp_path):
    plain = Embedder(E5, query_prompt="", document_prompt="")
    index = HybridIndex(tmp_path, embedder=Embedder(E5, query_prompt="question: "))
    index.add(["oak"])
    [hit] = HybridIndex(tmp_path).search("elm", mode="dense")
    query, passage = plain.embed_documents(["question: elm", "passage: oak"])
    assert (hit.text, hit.score) == ("oak", approx(query @ passage, abs=1e-5))
    assert pickle.loads(pickle.dumps(index.embedder)).query_prompt == "question: "


def test_another_model_is_refused_by_name(tmp_path):
    HybridIndex(tmp_path, embedder=MINILM).add(["oak"])
    with pytest.raises(HybridRagError, match=f"{MINILM}.*{E5}"):
        HybridIndex(tmp_path, embedder=E5)
    assert HybridIndex(tmp_path, embedder="all-MiniLM-L6-v2").search("tree")[0].text == "oak"


def test_a_model_on_disk_needs_no_network(monkeypatch):
    expected = Embedder(E5).embed_query("oak"), CrossEncoder(MS_MARCO).score([("a", "b")])
    loading._shared_onnx.cache_clear()
    calls = []
    monkeypatch.setattr(socket.socket, "connect", lambda *call: calls.append(call))
    monkeypatch.setattr(socket.socket, "send", lambda *call: calls.append(call))
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *call, **_: calls.append(call))
    found = Embedder(E5).embed_query("oak"), CrossEncoder(MS_MARCO).score([("a", "b")])
    assert calls == []
    assert all(map(np.array_equal, found, expected))


def test_a_missing_model_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(HybridRagError, match="hf download example/not-cached"):
        Embedder("example/not-cached")
    with pytest.raises(HybridRagError, match="no model folder"):
        Embedder("./no/such/folder")


def test_an_embedder_cannot_rerank():
    with pytest.raises(HybridRagError, match="not a cross-encoder"):
        CrossEncoder(MINILM)
