import pytest
from hypothesis import given
from hypothesis import strategies as st

from hybrid_rag import Analyzer
from hybrid_rag.analysis.scripts import BREAKS
from hybrid_rag.lexical.numbering import Numbering, Vocabulary

PIECES = [
    *" \n\0\x1f\xa0\u2028\ud800.,-_'+#1",
    *BREAKS,
    "1,000",
    "C#",
    "。",
    "a",
    "ab",
    "X-200",
    "mobile phone",
    "手机",
    "é",
    "第 5 条",
]
TEXTS = st.lists(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))


@pytest.mark.parametrize(
    "analyzer", [Analyzer(), Analyzer(synonyms=[["手机", "mobile phone"]]), str.split]
)
@given(batches=st.lists(TEXTS, max_size=3))
def test_many_texts_get_the_terms_that_each_gets_alone(analyzer, batches):
    number = Numbering(analyzer, Vocabulary())
    for texts in batches:
        terms, places = number(texts)
        words = list(number.vocabulary)
        found = sorted(zip(places.tolist(), (words[term] for term in terms), strict=True))
        assert found == sorted((i, t) for i, text in enumerate(texts) for t in analyzer(text))


def test_a_call_that_is_interrupted_spoils_no_later_one(monkeypatch):
    analyzer = Analyzer()
    number = Numbering(analyzer, Vocabulary())
    number(["oak"])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(analyzer, "chunk_terms", lambda chunk: 1 / 0)
        number(["elm ash"])
    terms, _ = number(["ash oak elm"])
    assert [list(number.vocabulary)[term] for term in terms] == ["ash", "oak", "elm"]
