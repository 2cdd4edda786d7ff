import pytest
from hypothesis import given
from hypothesis import strategies as st

from hybrid_rag import Document, HybridIndex, HybridRagError, Rerank, Widen, chunk
from tests.fakes import Scorer, WordEmbedder, ids

TEXT = "Ants march.\n\nBees hum.  Cats nap.\nDogs bark. Eels swim."


@pytest.fixture
def index():
    with HybridIndex(embedder=WordEmbedder()) as index:
        index.add(chunk(Document(TEXT, id="zoo", title="Zoo"), 12))
        yield index


def test_a_hit_gets_the_original_text_around_it(index):
    plain = index.search("cats")[0]
    hit = (index.pipeline() >> Widen()).search("cats")[0]
    assert (hit.id, hit.score, hit.passage) == ("zoo#2", plain.score, "Cats nap.")
    assert hit.text == "Bees hum.  Cats nap.\nDogs bark."
    assert hit.trace["widen"]["chunks"] == ["zoo#1", "zoo#2", "zoo#3"]
    assert hit.trace["bm25"] == plain.trace["bm25"]


@given(st.integers(12, 60), st.floats(0, 0.9), st.integers(0, 3), st.integers(0, 3))
def test_widened_text_is_a_slice_of_the_original_and_no_chunk_repeats(size, shared, before, after):
    text = f"# One\n\n{TEXT}\n\n## 二\n\n猫在睡觉。狗在叫！\r\n\r\n{TEXT}"
    with HybridIndex(embedder=None) as index:
        index.add(chunk(text, size, overlap=int(size * shared)))
        hits = (index.bm25 >> Widen(before, after)).search("cats 狗 eels")
    held = [id for hit in hits for id in hit.trace["widen"]["chunks"]]
    assert held and len(held) == len(set(held))
    for hit in hits:
        assert hit.text == text[hit.metadata["chunk"]["start"] : hit.metadata["chunk"]["end"]]


def test_it_stops_at_a_chunk_that_the_filter_excludes(index):
    [hit] = (index.bm25 >> Widen(2, 2)).search("cats", filter={"chunk.index": {"$ne": 1}})
    assert hit.text == "Cats nap.\nDogs bark. Eels swim."


def test_it_stops_at_a_deleted_chunk(index):
    index.delete(["zoo#3"])
    assert (index.bm25 >> Widen(0, 2)).search("cats")[0].text == "Cats nap."


def test_it_never_joins_two_versions_of_a_document(index):
    index.add(chunk(Document("Owls hoot. Rams butt.", id="zoo"), 12))
    assert (index.bm25 >> Widen()).search("rams")[0].text == "Owls hoot. Rams butt."


def test_a_hit_inside_a_better_one_is_dropped(index):
    hits = (index.bm25 >> Widen()).search("bees bees bees cats cats dogs")
    assert [hit.trace["widen"]["chunks"] for hit in hits] == [
        ["zoo#0", "zoo#1", "zoo#2"],
        ["zoo#3", "zoo#4"],
    ]


def test_other_documents_pass_through(index):
    others = [Document("Yak", id="a"), Document("Yak", id="b", metadata={"chunk": {"index": 1}})]
    index.add(others)
    assert [hit.document for hit in (index.bm25 >> Widen()).search("yak")] == others


def test_a_later_stage_reads_and_returns_the_wide_text(index):
    scorer = Scorer()
    hits = (index.bm25 >> Widen(0, 1) >> Rerank(scorer)).search("cats")
    assert (ids(hits), hits[0].text) == (["zoo#2"], "Cats nap.\nDogs bark.")
    assert scorer.pairs == [("cats", "Zoo\nCats nap.\nDogs bark.")]


def test_a_negative_width_is_refused():
    with pytest.raises(HybridRagError, match="before"):
        Widen(-1)
