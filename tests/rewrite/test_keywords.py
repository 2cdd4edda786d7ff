from itertools import permutations

import pytest

from hybrid_rag import Query, Rerank, SortKeywords
from tests.fakes import Scorer, WordEmbedder, ids
from tests.toolkit import indexed


@pytest.mark.parametrize(
    ("words", "joiner", "expected"),
    [
        (["timeout", "X-200Pro", "C++"], ", ", "C++ timeout X-200Pro"),
        (["数据库", "连接", "超时"], "", "数据库 超时 连接"),
        (["b", "B", "b"], " ", "B b"),
    ],
)
def test_every_order_is_one_query(words, joiner, expected):
    index = indexed(embedder := WordEmbedder(), a="text")
    embedder.queries.clear()
    found = SortKeywords(index.dense).search_batch(map(joiner.join, permutations(words)))
    assert set(embedder.queries) == {expected}
    assert {hits[0].trace["sort_keywords"]["query"] for hits in found} == {expected}


def test_later_stages_see_what_was_typed_and_a_parsed_query_stays():
    index, scorer = indexed(a="ant", b="bee"), Scorer()
    (SortKeywords(index.bm25) >> Rerank(scorer)).search("bee ant")
    assert {query for query, _ in scorer.pairs} == {"bee ant"}
    assert ids(SortKeywords(index.bm25).search(Query.parse("bee^2 ant"))) == ["b", "a"]


def test_an_article_number_stays_whole():
    index = indexed(a="第一千零三十四条 自然人的个人信息受法律保护", b="第1043条")
    assert ids(SortKeywords(index.bm25).search("第1034条")) == ["a", "b"]
