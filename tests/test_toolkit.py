"""Every lever, on both stores and through both frameworks."""

import pytest

import langchain_hybrid_rag
import llama_index_hybrid_rag
from hybrid_rag import (
    MMR,
    Cascade,
    Document,
    Feedback,
    HybridIndex,
    MustContain,
    PerSource,
    Prior,
    Request,
    Rewrite,
    SortKeywords,
)
from tests.fakes import WordEmbedder, ids
from tests.stores.qdrant.backends import qdrant
from tests.toolkit import scores

TEXTS = [
    "printer error 404 paper jam",
    "printer error 403 toner toner low",
    "paper tray",
    "打印机 卡纸 error 404 on the second floor again",
    "toner cartridge for the printer",
    "network cable",
]
DOCUMENTS = [
    Document(text, id=f"d{i}", source=f"s{i // 2}", metadata={"team": "ours", "quality": i / 5})
    for i, text in enumerate(TEXTS)
] + [Document("printer printer error 404 secret", id="theirs", metadata={"team": "theirs"})]
OURS = {"team": "ours"}

LEVERS = {
    "must_contain": lambda index: index.pipeline() >> MustContain(),
    "prior": lambda index: index.pipeline(fusion="rrf") >> Prior(),
    "mmr": lambda index: index.pipeline() >> MMR(),
    "per_source": lambda index: index.pipeline() >> PerSource(),
    "feedback": lambda index: index.bm25 >> Feedback(index.pipeline()),
    "rewrite": lambda index: Rewrite(index.pipeline(), lambda query: "hidden toner"),
    "sort_keywords": lambda index: SortKeywords(index.pipeline()),
    "cascade": lambda index: Cascade(index.bm25, index.dense, 3),
}
QUERIES = ["printer error", "error 404"]

pytestmark = pytest.mark.parametrize("name", LEVERS)


@pytest.fixture(scope="module")
def indexes():
    with qdrant("local") as place:
        both = [
            HybridIndex(embedder=WordEmbedder()),
            HybridIndex.from_qdrant(*place, embedder=WordEmbedder()),
        ]
        for index in both:
            index.add(DOCUMENTS)
        yield both


def test_both_stores_agree_within_the_filter(indexes, name):
    embedded, remote = (LEVERS[name](each).search_batch(QUERIES, filter=OURS) for each in indexes)
    for ours, theirs in zip(embedded, remote, strict=True):
        assert ids(ours) == ids(theirs)
        assert scores(ours) == pytest.approx(scores(theirs), abs=1e-4)
        assert name in ours[0].trace
        assert "theirs" not in ids(ours)
        assert "secret" not in repr([hit.trace for hit in ours + theirs])


def test_the_trace_holds_when_the_legs_return_only_some(indexes, name):
    [ranking] = LEVERS[name](indexes[0]).run([Request("printer", depth=2)])
    assert [hit.id for hit in ranking if name in hit.trace] == list(ranking.scores) != []


def test_nothing_to_find(indexes, name):
    for index in (*indexes, HybridIndex(embedder=WordEmbedder())):
        assert LEVERS[name](index).search("printer", filter={"team": "none"}) == []
        assert LEVERS[name](index).search(" ") == []


def test_both_frameworks(indexes, name):
    for chain in map(LEVERS[name], indexes):
        hits = chain.search("error 404", 3, filter=OURS)
        documents = langchain_hybrid_rag.HybridRetriever(index=chain, k=3, filter=OURS)
        nodes = llama_index_hybrid_rag.HybridRetriever(chain, similarity_top_k=3, filters=OURS)
        for found in (documents.invoke("error 404"), nodes.retrieve("error 404")):
            assert [(each.score, each.trace) for each in found] == [
                (h.score, h.trace) for h in hits
            ]
