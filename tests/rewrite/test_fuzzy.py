import pytest
from pytest import approx

from hybrid_rag import Document, Fuzzy, HybridIndex, HybridRagError, Query, RankBM25, Request
from tests.fakes import WordEmbedder, ids
from tests.stores.qdrant.backends import opener

TEXTS = {
    "net": "The connection timed out",
    "err": "Disk full: ERR_5021 in getUserId, build 20240",
    "fungi": "Bacterial spores survive heat",
    "sun": "Dark spots on the sun",
    "dog": "A dog with spots and wit",
}


def build(texts, **settings):
    index = HybridIndex(**{"embedder": None, **settings})
    index.add([Document(text, id=id) for id, text in texts.items()])
    return index


@pytest.fixture(scope="module")
def index():
    return build(TEXTS)


@pytest.mark.parametrize("typo", ["conection", "connectoin", "Ocnnection", "connectionn"])
def test_a_typo_scores_as_the_word_does(index, typo):
    assert index.search(typo) == []
    [meant] = index.search("connection")
    for hits in ((Fuzzy(index) >> index.bm25).search(typo), index.search(Query.parse(f"{typo}~"))):
        assert [(hit.id, hit.score) for hit in hits] == [("net", approx(meant.score))]
        assert hits[0].trace["bm25"]["fuzzy"] == {"connect": typo}


@pytest.mark.parametrize("word", ["ERX_5012", "5012", "20241", "fetUsarIp", "wiht", "dug", "连节"])
def test_what_is_never_corrected(index, word):
    assert (Fuzzy(index) >> index.bm25).search(word) == []


def test_a_tilde_leaves_a_code_exact(index):
    assert index.search(Query.parse("5012~ 20241~2")) == []
    assert index.search(Query.parse("disk +ERR_5012~")) == []


def test_a_query_without_typos_is_unchanged(index):
    assert (Fuzzy(index) >> index.bm25).search("dark spores") == index.search("dark spores")


def test_the_rest_of_the_query_chooses_between_spellings(index):
    chain = Fuzzy(index) >> index.bm25
    for query, term in (("bacterial heat spoes", "spore"), ("dark sun spoes", "spot")):
        [request] = Fuzzy(index).run([Request(query)])
        assert max(("spore", "spot"), key=request.terms.get) == term
        assert chain.search(query)[0].trace["bm25"]["fuzzy"] == {term: "spoes"}


def test_the_joined_form_of_a_hyphenated_word_needs_the_rest_of_the_query_behind_it():
    index = build({"a": "a checklist", "b": "a check", "c": "a lost key", "d": "packing"})
    alone, backed, typed = Fuzzy(index).run(
        [Request(query) for query in ("check-lost", "checklist check-lost", "checklost")]
    )
    assert alone.terms["checklist"] == approx((1 / 4) / (1 / 4 + 1 / 4))
    assert backed.terms["checklist"] - 1 == approx((1 + 1 / 4) / (1 + 1 / 4 + 1 / 4))
    assert typed.terms["checklist"] == 1


def test_a_rare_spelling_stays_below_the_word_typed():
    index = build({**{f"b{i}": "color" for i in range(9)}, "a": "colour"})
    assert ids(index.search(Query.parse("color~")))[-1] == "a"


def test_a_fuzzy_word_can_be_required_or_excluded():
    index = build(TEXTS, embedder=WordEmbedder())
    assert ids(index.search(Query.parse("dog +conection~"))) == ["net"]
    assert set(ids(index.search(Query.parse("dog -conection~")))) == TEXTS.keys() - {"net"}


def test_a_word_in_a_field_is_corrected_within_it():
    index = build(TEXTS)
    index.add([Document("", title="Connection", id="titled")])
    assert ids((Fuzzy(index) >> index.bm25).search(Query.parse("title:conection^2"))) == ["titled"]


def test_rank_bm25_takes_corrections_and_boosts(index):
    leg = RankBM25(index)
    [meant] = leg.search("connection")
    [corrected] = (Fuzzy(index) >> leg).search("conection")
    [boosted] = leg.search(Query.parse("conection~^2"))
    assert (corrected.score, boosted.score) == (meant.score, 2 * meant.score)


def test_deleted_words_are_no_corrections():
    index = build({"a": "kettle", "b": "mettle"})
    index.delete(["a"])
    assert (Fuzzy(index) >> index.bm25).search("nettle")[0].score == index.search("mettle")[0].score


def test_with_a_users_analyzer():
    index = build(TEXTS, analyzer=str.split)
    assert ids((Fuzzy(index) >> index.bm25).search("conection")) == ["net"]


def test_a_server_says_that_it_cannot(tmp_path):
    with opener("local", tmp_path) as make:
        index = make(embedder=WordEmbedder())
        index.add(["connection"])
        for search in (
            lambda: (Fuzzy(index) >> index.bm25).search("connection"),
            lambda: index.search(Query.parse("conection~")),
            lambda: index.search(Query.parse("+conection~"), mode="dense"),
        ):
            with pytest.raises(HybridRagError, match="no vocabulary"):
                search()


def test_misuse_is_named(index):
    with pytest.raises(HybridRagError, match="before the legs"):
        (index.bm25 >> Fuzzy(index)).search("dog")
    with pytest.raises(HybridRagError, match="takes the index"):
        Fuzzy("dog")
