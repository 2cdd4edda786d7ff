import pickle
import sqlite3
from contextlib import closing

import pytest
from pytest import approx

from hybrid_rag import Auto, Document, Gather, HybridIndex, HybridRagError, Query, Splade
from tests.fakes import WordEmbedder, ids
from tests.stores.qdrant.backends import BACKENDS, opener
from tests.stores.qdrant.stand_in import StandIn

WORDS = ["oak", "elm", "ash", "yew", "fir", "birch", "cedar", "palm"]
TEXTS = {"a": "oak elm", "b": "ash yew ash", "c": "fir", "d": "birch cedar palm oak"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A masked language model with random weights."""
    import torch
    from transformers import BertConfig, BertForMaskedLM, BertTokenizerFast

    folder = tmp_path_factory.mktemp("model")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    BertTokenizerFast(vocab=vocabulary, model_max_length=32).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 32}
    config = BertConfig(vocab_size=len(tokens), num_hidden_layers=1, num_attention_heads=2, **sizes)
    BertForMaskedLM(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def oracle(model):
    from sentence_transformers import SparseEncoder

    encoder = SparseEncoder(str(model), device="cpu")

    def scores(query, texts):
        vectors = encoder.encode_query([query]), encoder.encode_document(list(texts.values()))
        return approx(dict(zip(texts, encoder.similarity(*vectors)[0].tolist(), strict=True)), 1e-4)

    return scores


@pytest.fixture
def encoded(monkeypatch):
    """The documents that any model has encoded."""
    seen, encode = [], Splade.encode_documents
    monkeypatch.setattr(Splade, "encode_documents", lambda m, d: seen.extend(d) or encode(m, d))
    return seen


def documents(texts):
    return [Document(text, id=id, metadata={"id": id}) for id, text in texts.items()]


def scores(index, query, **options):
    return {hit.id: hit.score for hit in index.splade.search(query, **options)}


@pytest.mark.parametrize("backend", BACKENDS)
def test_scores_are_sentence_transformers_own(backend, model, oracle, tmp_path, encoded):
    with opener(backend, tmp_path / "index") as make:
        index = make(embedder=None, splade=model)
        assert index.splade.search("oak") == []
        index.add([*documents(TEXTS), ""])
        assert scores(index, "oak ash") == oracle("oak ash", TEXTS)
        assert ids(index.splade.search("oak", 1, candidates=1)) == [*scores(index, "oak")][:1]

        encoded.clear()
        index.add([Document("palm", id="a"), Document(TEXTS["b"], id="b", metadata={"new": 1})])
        index.delete(["c"])
        assert ids(encoded) == ["a"]
        now = {"a": "palm", "b": TEXTS["b"], "d": TEXTS["d"]}
        assert scores(index, "yew") == scores(make(), "yew") == oracle("yew", now)
        assert [*scores(index, "yew", filter={"new": 1}, k=1, candidates=1)] == ["b"]
        assert [*scores(index, Query.parse("yew -palm"), k=1, candidates=1)] == ["b"]
        assert index.splade.search(" ") == []

        index.replace("file", documents({"e": "oak", "f": "elm"}))
        index.replace("file", documents({"e": "cedar"}))
        index.refresh(full=True)
        assert scores(index, "yew") == oracle("yew", now | {"e": "cedar"})


@pytest.mark.parametrize("embedder", [None, WordEmbedder()])
def test_a_copy_takes_the_model_and_encodes_nothing(model, oracle, encoded, embedder):
    source, back = HybridIndex(embedder=embedder, splade=Splade(model)), HybridIndex()
    source.add(documents(TEXTS))
    encoded.clear()
    with opener("edge", None) as make:
        source.copy_to(remote := make())
        remote.copy_to(back)
    assert (encoded, back.info()["splade"]) == ([], str(model))
    assert scores(back, "oak") == oracle("oak", TEXTS)


def test_three_legs_on_a_server(model, oracle):
    with StandIn() as server:
        index = server.connect(embedder=WordEmbedder(), splade=model, on_disk=True)
        index.add(documents(TEXTS))
        assert server.collections["c"].sparse["hybrid_rag_splade"]["index"]["on_disk"]
        chain = Gather(splade=index.splade, bm25=index.bm25, dense=index.dense) >> Auto()
        hits = chain.search("fir")
        assert {hit.id: hit.trace["splade"]["score"] for hit in hits} == oracle("fir", TEXTS)
        assert (hits[0].id, hits[0].trace["dense"]["score"]) == ("c", approx(1))
        server.routes()
        assert all(index.splade.search_batch(["oak", "elm"]))
        assert [route for route in server.routes() if route != "get"] == ["post_points_query_batch"]


@pytest.mark.parametrize("backend", ["embedded", "edge"])
def test_no_handle_leaves_a_document_without_its_vector(backend, model, tmp_path):
    with opener(backend, tmp_path / "index") as make:
        stale, index = make(embedder=None), make(splade=model)
        with pytest.raises(HybridRagError, match="Open it again"):
            stale.add(["oak"])
        index.add(["elm"])
        for options in ({}, {"read_only": True}):
            with pytest.raises(HybridRagError, match="copy_to"):
                make(splade="some/other", **options)
        assert len(make().splade.search("oak")) == len(index) == 1


def test_an_index_without_it_has_no_table_for_it(tmp_path):
    HybridIndex(tmp_path, embedder=None).add(["oak"])
    with closing(sqlite3.connect(tmp_path / "index.sqlite")) as database:
        assert ("sparse",) not in database.execute("SELECT name FROM sqlite_master").fetchall()


def test_a_lost_vector_is_noticed(model, tmp_path):
    HybridIndex(tmp_path, embedder=None, splade=model).add(["oak", "elm"])
    with closing(sqlite3.connect(tmp_path / "index.sqlite")) as database, database:
        database.execute("DELETE FROM sparse WHERE row = 1")
    with pytest.raises(HybridRagError, match="damaged"):
        HybridIndex(tmp_path).splade.search("oak")


def test_as_a_third_leg_of_a_copy(model, oracle, tmp_path):
    old = HybridIndex(tmp_path, embedder=WordEmbedder())
    old.add(documents(TEXTS))
    with pytest.raises(HybridRagError, match="splade="):
        old.splade.search("oak")
    with pytest.raises(HybridRagError, match="copy_to"):
        HybridIndex(tmp_path, embedder=WordEmbedder(), splade=model)
    index = HybridIndex(embedder=WordEmbedder(), splade=model)
    old.copy_to(index)
    index.reembed(WordEmbedder(32))
    index = pickle.loads(pickle.dumps(index))
    hits = (Gather(bm25=index.bm25, dense=index.dense, splade=index.splade) >> Auto()).search("fir")
    assert {hit.id: hit.trace["splade"]["score"] for hit in hits} == oracle("fir", TEXTS)
    assert hits[0].trace["splade"]["tokens"].keys() & set(WORDS)


def test_the_end_of_a_long_document_counts(model):
    index = HybridIndex(embedder=None, splade=model)
    index.add(documents({"a": "oak " * 100 + "oak", "b": "oak " * 100 + "palm"}))
    assert ids(index.splade.search("palm")) == ["b", "a"]


def test_many_writes_and_a_compaction(model, oracle, tmp_path):
    index = HybridIndex(tmp_path, embedder=None, splade=model)
    for count in range(1, 20):
        index.add(documents({"a": "oak " * count, "b": "elm"}))
        assert len(index.splade.search("oak")) == 2
    index.compact()
    expected = oracle("oak", {"a": "oak " * 19, "b": "elm"})
    assert scores(index, "oak") == scores(HybridIndex(tmp_path), "oak") == expected
    with closing(sqlite3.connect(tmp_path / "index.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM sparse").fetchall() == [(2,)]


def test_a_model_of_another_kind_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"architectures": ["BertModel"]}')
    index = HybridIndex(embedder=None, splade=tmp_path)
    with pytest.raises(HybridRagError, match="masked language model"):
        index.add(["oak"])
    assert len(index) == 0
