from itertools import count

import pytest
from pytest import approx

from hybrid_rag import Analyzer, Document, HybridIndex, copying
from hybrid_rag.errors import InputTypeError, SettingsError, StorageError
from tests.fakes import WordEmbedder, ids
from tests.stores.qdrant.backends import opener
from tests.stores.qdrant.stand_in import Refusal, StandIn

DOCUMENTS = [
    *(Document(f"car {i}", id=str(i), metadata={"n": i}, source="s") for i in range(10)),
    Document("Nothing happens here. " * 400 + "Zebra. " * 60, id="long", payload=[1]),
    Document("", id="blank"),
]


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(copying, "PAGE", 4)


@pytest.mark.parametrize(
    ("origin", "goal"), [("embedded", "edge"), ("local", "embedded"), ("embedded", "embedded")]
)
def test_a_copy_has_the_documents_vectors_and_settings(origin, goal, tmp_path):
    with opener(origin, tmp_path / "a") as open_source, opener(goal, tmp_path / "b") as open_target:
        embedder, analyzer = WordEmbedder(), Analyzer(synonyms=[["car", "auto"]])
        source = open_source(embedder=embedder, analyzer=analyzer, k1=0.5, b=0.1)
        everything = source.add(DOCUMENTS)
        embedder.documents.clear()
        assert source.copy_to(open_target(b=0.9)) == 12
        target = open_target(embedder=embedder)
        assert target.get(everything) == DOCUMENTS and embedder.documents == []
        assert (target.info()["k1"], target.info()["b"]) == (0.5, 0.9)
        assert len(target.search("auto", 20, mode="bm25")) == 10
        found, wanted = (each.search("zebra", 12, mode="dense") for each in (target, source))
        assert [(h.id, h.passage, h.score) for h in found] == [
            (h.id, h.passage, approx(h.score, abs=1e-5)) for h in wanted
        ]


def test_an_interrupted_copy_writes_only_the_rest():
    source, upserts = HybridIndex(embedder=WordEmbedder()), count(1)
    source.add(DOCUMENTS)

    def third_fails(route):
        if route == "put_points" and next(upserts) == 3:
            raise Refusal(503, "going down")

    with StandIn() as server:
        server.before = third_fails
        with pytest.raises(StorageError, match="going down"):
            source.copy_to(server.connect(retries=0))
        target = server.connect(embedder=WordEmbedder())
        assert len(target) == 8 and server.routes()
        assert source.copy_to(target) == 12
        assert server.routes().count("put_points") == 1
        assert sorted(ids(target)) == sorted(ids(source)) and target.embedder.documents == []


def test_vectors_of_two_embedders_are_never_mixed():
    source, target = (HybridIndex(embedder=WordEmbedder(seed=seed)) for seed in (0, 1))
    source.add(["cat"])
    for _ in ("empty", "in use"):
        with pytest.raises(SettingsError, match="WordEmbedder"):
            source.copy_to(target)
        target.add(["dog"])
    assert [document.text for document in target] == ["dog"]


def test_a_keyword_index_is_copied_as_one():
    source, target = HybridIndex(embedder=None), HybridIndex()
    source.add(DOCUMENTS)
    assert source.copy_to(target) == len(target) == 12 and target.embedder is None
    with pytest.raises(InputTypeError, match="HybridIndex"):
        source.copy_to("folder")
