"""Operators, fields and synonyms, on every store."""

import pickle
import random
from dataclasses import replace

import pytest
from pytest import approx

from hybrid_rag import (
    RRF,
    Analyzer,
    Document,
    Gather,
    HybridIndex,
    HybridRagError,
    Query,
    Ranking,
    Rerank,
    Stage,
)
from hybrid_rag.filters import matches
from tests import oracle
from tests.fakes import Scorer, WordEmbedder, ids
from tests.stores.qdrant.backends import BACKENDS, opener

WORDS = ["oak", "elm", "ash", "yew", "fir", "birch"]
FIELDS = {"authors": 2.0, "info.tags": 1.5}


@pytest.fixture(params=BACKENDS)
def open_index(request, tmp_path):
    with opener(request.param, tmp_path / "index") as make:
        yield make


def forest(size, seed=0):
    chance = random.Random(seed)

    def text(least, most):
        return " ".join(chance.choices(WORDS, range(6, 0, -1), k=chance.randint(least, most)))

    return [
        Document(
            text(1, 5),
            id=f"{i:03}",
            title=text(0, 2),
            metadata={"authors": [text(0, 2), text(0, 1)], "info": {"tags": text(0, 1)}, "n": i},
        )
        for i in range(size)
    ]


def has(document, words):
    """For texts whose terms are separated by spaces."""
    metadata = document.metadata
    texts = document.text, document.title, *metadata["authors"], metadata["info"]["tags"]
    return any(f" {words} " in f" {text} " for text in texts)


MEANINGS = {
    "oak +birch": lambda d: has(d, "birch"),
    "elm -oak": lambda d: not has(d, "oak"),
    '"ash elm"': lambda d: has(d, "ash elm"),
    'oak -"oak elm"': lambda d: not has(d, "oak elm"),
    "oak (birch OR fir) AND NOT elm": lambda d: (
        (has(d, "birch") or has(d, "fir")) and not has(d, "elm")
    ),
    "oak title:yew": lambda d: "yew" in d.title,
    "oak text:fir": lambda d: "fir" in d.text,
    'authors:"elm ash"': lambda d: "elm ash" in d.metadata["authors"],
    "info.tags:(fir ash)": lambda d: d.metadata["info"]["tags"] in ("fir", "ash"),
    "oak +zebra": lambda d: False,
}


def test_constraints_bind_every_leg_before_the_cut(open_index):
    index, documents = open_index(embedder=WordEmbedder(), fields=FIELDS), forest(60)
    index.add(documents)
    for text, meaning in MEANINGS.items():
        query = Query.parse(text)
        passing = {d.id for d in documents if meaning(d) and d.metadata["n"] >= 5}
        assert len(passing) >= 2 or "zebra" in text
        options = {"filter": {"n": {"$gte": 5}}}
        assert set(ids(index.search(query, 99, mode="dense", **options))) == passing
        for mode in ("bm25", "dense", "hybrid"):
            found = ids(index.search(query, 2, mode=mode, candidates=2, **options))
            assert set(found) <= passing
            assert len(found) == min(2, len(passing))


def test_a_phrase_respects_order(open_index):
    index = open_index(embedder=WordEmbedder())
    index.add(["猫追老鼠", "老鼠追猫"])
    [hit] = index.search(Query.parse('"猫追老鼠"'))
    assert (hit.text, hit.trace["fusion"]["required"]) == ("猫追老鼠", '"猫追老鼠"')
    assert len(index.search('"猫追老鼠" -老鼠 title:( AND')) == 2


def test_fields_score_as_bm25f(open_index):
    index, documents = open_index(embedder=None, fields=FIELDS), forest(30)
    index.add(documents)
    for query in ("oak", "birch fir fir"):
        scores = {hit.id: hit.score for hit in index.search(query, 99)}
        assert scores == approx(oracle.bm25(documents, query, fields=FIELDS), rel=1e-4)
    for field in ("text", "title", "authors"):
        hits = index.search(Query.parse(f"{field}:elm^3"), 99)
        expected = oracle.bm25(documents, "elm elm elm", fields=FIELDS, only=field)
        assert {hit.id: hit.score for hit in hits} == approx(expected, rel=1e-4)
        assert hits[0].trace["bm25"]["terms"] == {f"{field}:elm": approx(hits[0].score)}


@pytest.mark.parametrize(("field", "other"), [("title", "text"), ("text", "title")])
def test_a_preferred_field_is_not_crowded_out_by_another(open_index, field, other):
    index = open_index(embedder=None)
    crowd = [{field: "elm", other: "oak " * (3 + i)} for i in range(20)]
    texts = [*crowd, {field: "oak", other: "elm " * 9}]
    index.add([Document(**each, id=str(i)) for i, each in enumerate(texts)])
    assert ids(index.search(Query.parse(f"{field}:oak^2"), 1, candidates=1)) == ["20"]


def test_fields_and_synonyms_change_without_embedding(open_index):
    embedder = WordEmbedder()
    index = open_index(embedder=embedder)
    index.add([Document("新款手机", id="a", metadata={"by": [{"name": "Dao"}, 2023, None]})])
    assert index.search("dao phone", mode="bm25") == []
    with pytest.raises(HybridRagError, match="field 'by'"):
        index.search(Query.parse("by:dao"))
    embedded, again = len(embedder.documents), {"reanalyze": True} if index.store.remote else {}
    if again:
        with pytest.raises(HybridRagError, match="reanalyze"):
            open_index(embedder=embedder, fields={"by": 2})
    open_index(embedder=embedder, fields={"by": 2}, **again)
    open_index(embedder=embedder, analyzer=Analyzer(synonyms=[["手机", "mobile phone"]]), **again)
    index = open_index(embedder=embedder)
    for query in ("dao", "2023", Query.parse("by:dao"), Query.parse("mobile phones -tablet")):
        assert ids(index.search(query, mode="bm25")) == ["a"]
    assert index.info()["fields"] == {"by": 2}
    assert len(embedder.documents) == embedded
    assert open_index(embedder=embedder, fields={}, **again).search("dao", mode="bm25") == []


def test_fields_stay_exact_through_any_history(tmp_path):
    chance, live = random.Random(1), {}
    index = HybridIndex(tmp_path, embedder=None, fields=FIELDS)
    for step in range(12):
        batch = chance.sample(forest(50, step), chance.choice([1, 30]))
        index.add(batch)
        live |= {document.id: document for document in batch}
        index.delete([live.pop(chance.choice(sorted(live))).id])
        if step % 4 == 3:
            index.close()
            index = pickle.loads(pickle.dumps(HybridIndex(tmp_path)))
        expected = oracle.bm25(list(live.values()), "elm fir", fields=FIELDS)
        assert {hit.id: hit.score for hit in index.search("elm fir", 99)} == approx(expected)


@pytest.mark.parametrize("fields", [["authors"], {"title": 2}, {"a": -1}, {1: 1}, {"a": "2"}])
def test_bad_fields_are_refused(fields):
    with pytest.raises(HybridRagError, match=r"fields|weight"):
        HybridIndex(embedder=None, fields=fields)


@pytest.mark.parametrize("analyzer", [Analyzer(), Analyzer(language="german"), str.split])
@pytest.mark.parametrize("open_index", ["embedded", "edge"], indirect=True)
def test_a_store_answers_as_the_definition_does(open_index, analyzer):
    chance = random.Random(0)
    pieces = [*"猫追鼠，, -_.", "the ", "Häuser", "Haus", "MySQL", "sql", "X-200", "1,000", "กีฬา"]

    def text(most):
        return "".join(chance.choices(pieces, k=chance.randint(1, most)))

    documents = [Document(text(9), title=text(2), id=str(i)) for i in range(40)]
    index = open_index(embedder=None, analyzer=analyzer)
    index.add(documents)
    forms = ['"{}"', "+({})", "-({})", 'title:"{}"', *([] if index.store.remote else ["+{}x~"])]
    for _ in range(100):
        constraint = Query.parse(chance.choice(forms).format(text(2).strip())).constraint
        passing = {d.id for d in documents if matches(constraint, d, [index.store])}
        assert set(ids(index.documents(constraint))) == passing
        assert index.count(constraint) == len(passing)


class Outside(Stage):
    def run(self, batch):
        found = [(Document("alte Häuser", id="in"), 1), (Document("alte Bäume", id="out"), 2)]
        return [Ranking.of(request, found) for request in batch]


def test_a_users_leg_is_bound_too_and_reads_as_the_index_does():
    index = HybridIndex(embedder=None, analyzer=Analyzer(language="german"))
    index.add([Document("ein Haus", id="own")])
    chain = Gather(outside=Outside(), bm25=index.bm25) >> RRF()
    assert ids(chain.search(Query.parse("alt +Haus"))) == ["in", "own"]
    assert ids(Outside().search(Query.parse("alte -Bäume"), 1)) == ["in"]


def test_models_read_only_the_wanted_words():
    embedder, scorer = WordEmbedder(), Scorer()
    index = HybridIndex(embedder=embedder)
    index.add([Document("oak elm", title="ash")])
    index.search(Query.parse('+oak -yew title:ash^2 "elm"'), rerank=Rerank(scorer))
    assert embedder.queries[-1] == scorer.pairs[0][0] == "oak ash elm"


def test_boosts_and_given_terms_weigh_bm25():
    class Weighted(Stage):
        def run(self, batch):
            return [replace(request, terms={"oak": 3, "fir": 1}) for request in batch]

    index, documents = HybridIndex(embedder=None), forest(20)
    index.add(documents)
    expected = approx(oracle.bm25(documents, "oak oak oak fir"))
    assert {h.id: h.score for h in index.search(Query.parse("oak^3 fir"), 99)} == expected
    assert {h.id: h.score for h in (Weighted() >> index.bm25).search("yew", 99)} == expected


@pytest.fixture(params=["embedded", "local"])
def two_oaks(request, tmp_path):
    """An index, a query, and its words as a plain string. Only the query excludes "oak elm"."""
    with opener(request.param, tmp_path / "index") as make:
        index = make(embedder=WordEmbedder())
        index.add(["oak elm", "oak ash"])
        yield index, Query.parse("oak -elm"), "oak"


@pytest.mark.parametrize("mode", ["hybrid", "bm25", "dense"])
async def test_a_query_passes_through_langchain(two_oaks, mode):
    from langchain_core.runnables import RunnablePassthrough

    from langchain_hybrid_rag import HybridRetriever, HybridVectorStore

    index, query, plain = two_oaks
    retriever, store = HybridRetriever(index=index, mode=mode), HybridVectorStore(index=index)
    kinds = ("similarity", "mmr", "similarity_score_threshold")
    options = {"mode": mode, "score_threshold": 0.0}
    of_store = [store.as_retriever(search_type=kind, search_kwargs=options) for kind in kinds]
    for each in (retriever, RunnablePassthrough() | retriever, *of_store):
        parsed, unparsed = each.batch([query, plain])
        assert len(unparsed) == 2
        for found in (parsed, each.invoke(query), await each.ainvoke(query)):
            assert [document.page_content for document in found] == ["oak ash"]
    assert [d.page_content for d in store.similarity_search(query, mode=mode)] == ["oak ash"]


async def test_a_query_passes_through_llama_index(two_oaks):
    from llama_index.core import QueryBundle, VectorStoreIndex

    from llama_index_hybrid_rag import BM25Retriever, HybridRetriever, HybridVectorStore
    from tests.llama_index_adapter.parts import WordEmbedding

    index, query, plain = two_oaks
    store = HybridVectorStore(index=index)
    theirs = VectorStoreIndex.from_vector_store(store, WordEmbedding(size=64))
    modes = ("default", "hybrid", "sparse", "text_search", "mmr")
    for each in (
        *(HybridRetriever(index=index, mode=mode) for mode in ("hybrid", "bm25", "dense")),
        *(theirs.as_retriever(vector_store_query_mode=mode) for mode in modes),
        BM25Retriever(index=index),
    ):
        assert len(each.retrieve(plain)) == 2
        for found in (each.retrieve(query), await each.aretrieve(QueryBundle(query))):
            assert [node.text for node in found] == ["oak ash"]
