import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybrid_rag import Analyzer, Document, Hit, Hits, HybridIndex, Query
from hybrid_rag.display.marks import marks

FILLER = "Nothing of note happens in this sentence. " * 30


def snippet(query, document, **settings):
    with HybridIndex(embedder=None, **settings) as index:
        index.add([document, "one more document"])
        return index.search(query).snippets()[0]


def marked(snippet):
    return [snippet.text[start:end] for start, end in snippet.marks]


@pytest.mark.parametrize(
    ("query", "text", "expected"),
    [
        ("run", "She was Running, runs and is a runner", ["Running", "runs"]),
        ("cafe", "İİ ﬁﬁ a Cafe\u0301 and CAFÉS", ["Cafe\u0301", "CAFÉS"]),
        ("file", "㍿ the ﬁles", ["ﬁles"]),
        ("strasse", "die Straße", ["Straße"]),
        ("gpu", "一块ＧＰＵ显卡", ["ＧＰＵ"]),
        ("显存的消耗", "保存的模型會消耗顯存。很多", ["消耗顯存"]),
        ("猫", "我的貓很好", ["貓"]),
        ("ERR_5021", "see ERR_5021, not ERR_5012", ["ERR_5021", "ERR"]),
        ("x200pro", "the X-200Pro works", ["X-200Pro"]),
        ("user", "call getUserId() or username", ["User"]),
        ("server", "an HTTPServer", ["Server"]),
        ("c++", "written in C++.", ["C++"]),
        ("книга", "Эта КНИГА", ["КНИГА"]),
        ("كتاب", "هذا كتاب جديد", ["كتاب"]),
        ("テスト", "これはテストです", ["テスト"]),
        (Query.parse("kettel~"), "a kettle", ["kettle"]),
    ],
)
def test_marks_fall_on_the_original_characters(query, text, expected):
    found = snippet(query, text)
    assert (found.text, marked(found)) == (text, expected)


def test_a_term_for_one_field():
    hit = Hit(Document("a Lamp"), 1.0, {"bm25": {"terms": {"title:lamp": 1.0}}})
    assert marked(Hits([hit]).snippets()[0]) == ["Lamp"]


def test_synonyms_and_a_users_own_analyzer():
    synonyms = Analyzer(synonyms=[["GPU", "graphics card"]])
    assert marked(snippet("gpu", "two Graphics Cards", analyzer=synonyms)) == ["Graphics Cards"]
    assert marked(snippet("a,", "a b a, c", analyzer=lambda text: text.split())) == ["a,"]


def test_the_passage_with_most_terms_is_chosen():
    found = snippet("green kettle", f"A kettle. {FILLER}The green kettle boils. {FILLER}")
    assert marked(found) == ["green", "kettle"]
    assert len(found.text) <= 200
    assert str(found) == f"…{found.text} …"


def test_without_terms_it_is_the_passage_that_a_model_chose():
    document = Document(f"{FILLER}Here it is. {FILLER}", title="Title")
    start = document.content.index("Here")
    [found] = Hits([Hit(document, 1.0, {"dense": {"passage": [start, start + 11]}})]).snippets()
    assert found.text.startswith("Here it is.")


def test_a_match_that_is_only_in_the_index_text_is_shown():
    paper = Document("An abstract.", index_text="An abstract.\nChen, Li")
    assert marked(snippet("chen", paper)) == ["Chen"]
    assert snippet("abstract", paper).text == "An abstract."


def test_marks_are_ordered_spans_of_any_text():
    analyzer = Analyzer()

    @settings(max_examples=100)
    @given(st.text("aB1_- .，显存ﬁ\u0301\n\ud800", max_size=30))
    def check(text):
        edges = [edge for span in marks(text, analyzer(text), analyzer) for edge in span]
        assert edges == sorted(set(edges)) and all(0 <= edge <= len(text) for edge in edges)
        assert bool(edges) == bool(analyzer(text))

    check()
