import pytest

from hybrid_rag import Document, HybridIndex, HybridRagError
from tests.fakes import WordEmbedder, ids

TEXTS = [f"item {i}" for i in range(300)]


class Watched(WordEmbedder):
    """Calls `before` ahead of each batch."""

    def __init__(self, before, size=32):
        super().__init__(size, seed=1)
        self.before = before

    def embed_documents(self, texts):
        self.before(self)
        return super().embed_documents(texts)


def build(path, embedder, texts=TEXTS):
    index = HybridIndex(path, embedder=embedder)
    index.add(texts)
    return index


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("old", [None, 32, 64])
def test_it_ends_like_a_fresh_index(on_disk, old, tmp_path):
    texts = [*TEXTS[:9], "", " ".join(f"Long line {i}." for i in range(300))]
    index = build(tmp_path if on_disk else None, old and WordEmbedder(old), texts)
    index.search("item 7")
    fresh = build(None, WordEmbedder(32, 1), texts)
    assert index.reembed(WordEmbedder(32, 1)) == len(texts)
    assert list(index) == list(fresh)
    assert index.search("long item 7") == fresh.search("long item 7")
    assert (index.reembed(again := WordEmbedder(32, 1)), again.documents) == (0, [])
    if on_disk:
        reopened = HybridIndex(tmp_path, embedder=WordEmbedder(32, 1))
        assert reopened.search("item 7") == fresh.search("item 7")


def test_an_interruption_loses_nothing(tmp_path):
    def interrupt(embedder):
        if len(embedder.documents) == 256:
            raise KeyboardInterrupt

    index = build(tmp_path, WordEmbedder())
    before = index.search("item 7")
    with pytest.raises(KeyboardInterrupt):
        index.reembed(Watched(interrupt))
    assert index.search("item 7") == before
    index.compact()
    index.close()
    index = HybridIndex(tmp_path)
    index.reembed(resumed := Watched(lambda _: None))
    assert resumed.documents == TEXTS[256:]
    assert index.search("item 7") == build(None, resumed).search("item 7")


def test_another_embedder_does_not_resume_the_work(tmp_path):
    index = build(tmp_path, WordEmbedder())
    with pytest.raises(ZeroDivisionError):
        index.reembed(Watched(lambda embedder: embedder.documents and 1 / 0))
    other = Watched(lambda _: None)
    other.seed = 2
    index.reembed(other)
    assert other.documents == TEXTS


def test_searches_and_writes_go_on_meanwhile(tmp_path):
    index, other = build(tmp_path, WordEmbedder()), HybridIndex(tmp_path, embedder=WordEmbedder())
    before, seen = index.search("item 7", 1, mode="dense"), []

    def meddle(_):
        seen.append(index.search("item 7", 1, mode="dense"))
        if len(seen) < 4:
            other.add([Document(f"late {len(seen)}", id="late")])
            other.delete([Document(TEXTS[-len(seen)]).id])
            other.compact()

    index.reembed(Watched(meddle))
    assert seen == [before] * 4
    fresh = build(None, WordEmbedder(32, 1), [*TEXTS[:-3], Document("late 3", id="late")])
    assert index.search("late", 999, mode="dense") == fresh.search("late", 999, mode="dense")


def test_no_vector_of_the_old_embedder_comes_back(tmp_path):
    index = build(tmp_path, WordEmbedder(32), [Document("oak", id="a"), "elm"])
    index.delete(["a"])
    index.reembed(WordEmbedder(32, 1))
    index.add([Document("oak", id="a")])
    assert index.search("oak", mode="dense")[0].score == pytest.approx(1)


def test_a_write_that_it_overtakes_stores_no_old_vector(tmp_path):
    index = build(tmp_path, Watched(lambda _: None), ["oak"])
    index.embedder.before = lambda _: index.reembed(WordEmbedder(32, 5))
    index.add([Document("elm", id="b")])
    [hit] = index.search("elm", 1, mode="dense")
    assert (hit.id, hit.score) == ("b", pytest.approx(1))


def test_another_handle_never_mixes_embedders(tmp_path):
    index = build(tmp_path, WordEmbedder(), [Document("oak", id="a")])
    other = HybridIndex(tmp_path, embedder=WordEmbedder())
    index.reembed(WordEmbedder(seed=1))
    assert ids(other.search("oak", mode="bm25")) == ["a"]
    for call in (lambda: other.search("oak"), lambda: other.add(["elm"])):
        with pytest.raises(HybridRagError, match="embedder"):
            call()


@pytest.mark.parametrize("old", [None, WordEmbedder()])
def test_the_refusal_of_an_embedder_points_here(old, tmp_path):
    build(tmp_path, old, ["oak"]).close()
    with pytest.raises(HybridRagError, match=r"reembed\(embedder\)"):
        HybridIndex(tmp_path, embedder=WordEmbedder(seed=1))


def test_on_qdrant_the_error_says_to_copy():
    from qdrant_client import QdrantClient

    index = HybridIndex.from_qdrant(QdrantClient(":memory:"), "notes", embedder=None)
    with pytest.raises(HybridRagError, match="copy into a new collection"):
        index.reembed(WordEmbedder())
