import pytest

from hybrid_rag import Document, MustContain, Query
from tests.fakes import ids
from tests.toolkit import Fixed, scores


@pytest.mark.parametrize(
    ("query", "text", "holds"),
    [
        ("Error 404", "HTTP 404: not found", True),
        ("Error 404", "It returns 404.", True),
        ("Error 404", "Error 403", False),
        ("Error 404", "Error 4040", False),
        ("Error 404", "version 1.404", False),
        ("Error 404", "HTTP_404", True),
        ("报错404怎么办", "错误４０４：页面不存在", True),
        ("ERR_5021", "出现err-5021错误", True),
        ("ERR_5021", "ERR 5021", True),
        ("ERR_5021", "ERR_5012", False),
        ("ERR_5021", "WARN_5021", False),
        ("X-200's battery", "the X200", True),
        ("X-200", "the X-200Pro", False),
        ("X-200", "the MX-200", False),
        ("torch.nn", "torch.nn.Linear", True),
        ("v1.2.3", "v12.3", False),
        ("Python 3.11", "3.11.4", True),
        ("Python 3.11", "3.1 and 3.110", False),
        ("C++", "C++17", True),
        ("C++", "C and C#", False),
        ("1,000 rows", "1000 rows", True),
        ("第1034条", "第一千零三十四条", True),
        ("第一千零三十四条", "第 1034 条", True),
        ("第一千零三十四条", "第一千零四十三条", False),
        ("512 of memory", "512GB", True),
    ],
)
def test_what_counts_as_holding_a_code(query, text, holds):
    assert len((Fixed((Document(text), 1)) >> MustContain()).search(query)) == holds


LEG = Fixed(
    (Document("Error 403", id="neither"), 0.9),
    (Document("Error 404", id="one"), 0.7),
    (Document("Error 404", title="X-200", id="both"), 0.4),
)


def test_hits_go_by_how_many_codes_they_hold():
    hits = (LEG >> MustContain(drop=False)).search("404 on X-200")
    step = 1 + 0.9 - 0.4
    assert scores(hits) == pytest.approx(
        {"both": 0.4, "one": 0.7 - step, "neither": 0.9 - 2 * step}
    )
    assert [hit.trace["must_contain"]["missing"] for hit in hits] == [
        [],
        ["X-200"],
        ["404", "X-200"],
    ]
    assert ids((LEG >> MustContain()).search("404 on X-200")) == ["both", "one"]


@pytest.mark.parametrize("query", ["", "error", "top 10 errors, e.g. the 2nd in the U.S."])
def test_a_query_without_a_code_changes_nothing(query):
    assert scores((LEG >> MustContain()).search(query)) == scores(LEG.search(query))


def test_a_code_that_nothing_holds():
    assert (LEG >> MustContain()).search("Error 500") == []
    assert scores((LEG >> MustContain(drop=False)).search("Error 500")) == scores(LEG.search(""))


def test_an_excluded_code_is_not_required():
    assert ids((LEG >> MustContain()).search(Query.parse("error -500"))) == ids(LEG.search(""))
