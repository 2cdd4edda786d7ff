import json

import pytest

from hybrid_rag import Document, HybridIndex, Query, Rerank
from tests.fakes import Scorer, WordEmbedder

DOCUMENTS = [
    Document("green lamp", id="a", metadata={"year": 2019, "lang": "en"}),
    Document("a red lamp on a desk", id="b", metadata={"year": 2023}),
    Document("kettle", id="c", source="kitchen.md"),
]
PICKY = Rerank(Scorer(), min_score=2)


@pytest.fixture(scope="module")
def index():
    with HybridIndex(embedder=WordEmbedder()) as index:
        index.add(DOCUMENTS)
        yield index


@pytest.mark.parametrize(
    ("id", "options", "reason", "words"),
    [
        ("a", {}, "returned", "Returned at rank 1."),
        ("b", {"k": 1}, "below_k", "it ranks 2, and k is 1"),
        ("b", {"rerank": PICKY}, "dropped", "rerank dropped it"),
        ("c", {"mode": "bm25"}, "not_retrieved", "none of the query's terms"),
        ("c", {"k": 1, "candidates": 2}, "not_retrieved", "the last of the 2 candidates"),
        ("a", {"filter": {"year": {"$gte": 2020}}}, "filtered", ">= 2020 (its year is 2019)"),
        ("c", {"filter": {"year": 2023}}, "filtered", "year = 2023 (it has no year)"),
        ("z", {}, "absent", "Its ids look like 'a'"),
        ("kitchen.md", {}, "absent", "the source of others, such as 'c'"),
    ],
)
def test_reasons(index, id, options, reason, words):
    explanation = index.explain("green lamp", id, **options)
    assert explanation.reason == reason
    assert words in explanation.summary
    assert words in explanation.table().text(width=500)
    assert json.loads(json.dumps(explanation.to_dict()))["returned"] == (reason == "returned")


@pytest.mark.parametrize("options", [{}, {"fusion": "rrf"}, {"mode": "dense"}, {"rerank": PICKY}])
def test_it_agrees_with_search(index, options):
    hits = {hit.id: hit for hit in index.search("red lamp", 2, **options)}
    for id in "abc":
        explanation = index.explain("red lamp", id, 2, **options)
        assert explanation.returned == (id in hits)
        for stage, step in hits[id].trace.items() if id in hits else ():
            assert explanation.trace[stage].items() >= step.items()


def test_only_the_conditions_that_fail_are_listed(index):
    filter = {"year": {"$lt": 2020}, "$or": [{"lang": {"$ne": "en"}}, {"x": {"$exists": True}}]}
    assert index.explain("lamp", "a", filter=filter).failed == [
        '(not lang = "en" or x exists) (its lang is "en", it has no x)'
    ]


def test_a_parsed_querys_constraints_and_missing_terms(index):
    explanation = index.explain(Query.parse("lamp +desk -green"), "a")
    assert explanation.failed == ['"desk" in the document', 'not "green" in the document']
    assert explanation.trace["bm25"]["missing"] == ["desk"]
