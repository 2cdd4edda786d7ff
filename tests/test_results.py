import gc
import json
import pickle
import sys
import unicodedata
import weakref
from html.parser import HTMLParser

import pytest
from IPython.lib.pretty import pretty

from hybrid_rag import Document, Hits, HybridIndex, HybridRagError, Rerank
from hybrid_rag.display.tables import Table, cell
from hybrid_rag.evaluation import compare
from tests.fakes import Scorer, WordEmbedder, ids

LAMPS = [
    Document("green lamp", id="a", title="绿色台灯", metadata={"year": 2019}),
    Document("a red lamp on a desk", id="b", title="Red"),
    Document("kettle", id="c"),
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *dict(attributes)}

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def index():
    with HybridIndex(embedder=WordEmbedder()) as index:
        index.add(LAMPS)
        yield index


def texts(table):
    return [
        ["/".join("".join(text for text, _ in line) for line in cell) for cell in row]
        for row in table.rows
    ]


def test_the_table_has_each_stage_and_the_rerankers_move(index):
    hits = index.search(
        "green lamp", mode="bm25", rerank=Rerank(Scorer(lambda _, p: len(p)), blend=1)
    )
    a, b = (f"{hit.trace['bm25']['score']:.3f}" for hit in hits[::-1])
    assert hits.table().header == ["", "bm25", "rerank", "document"]
    assert texts(hits.table()) == [
        ["1", f"#2/{b}", "+1 #1/24.000", "Red/a red lamp on a desk/b"],
        ["2", f"#1/{a}", "-1 #2/15.000", "绿色台灯/green lamp/2019 · a"],
    ]
    assert ">lamp</mark>" in hits[:1]._repr_html_()


@pytest.mark.parametrize(
    ("query", "abstract", "shown"),
    [
        ("lamps", "", "Lamps/Ng; Li; Wu et al. · k"),
        ("Li", "On light.", "Lamps/On light./Ng; Li; Wu et al. · k"),
        ("Oz", "", "Lamps/Ng; Li; Wu; Oz/Ng; Li; Wu et al. · k"),
    ],
)
def test_authors_are_repeated_only_to_show_a_match_that_was_cut(query, abstract, shown):
    authors = ["Ng", "Li", "Wu", "Oz"]
    searched = f"{abstract}\n{'; '.join(authors)}".strip()
    index = HybridIndex(embedder=None)
    fields = {"id": "k", "title": "Lamps", "metadata": {"authors": authors}}
    index.add([Document(abstract, index_text=searched, **fields)])
    assert texts(index.search(query).table())[0][-1] == shown


def test_ipython_s_plain_form_is_the_table(index):
    for shown in index.search("lamp"), compare(index, "lamp"), index.explain("lamp", "a"):
        assert pretty(shown) == pretty(shown.table()) == str(shown)


def test_legs_and_fusion_show_no_move(index):
    rows = texts(index.search("red lamp").table())
    assert rows[2][1] == "-/0.000"
    assert all(cell.startswith("#") for row in rows for cell in row[2:4])


def test_users_text_is_never_markup():
    nasty = "lamp <script>x</script><img src=x onerror='y'> &amp; \x1b[2J\ud800 [red]$a$"
    with HybridIndex(embedder=None) as index:
        index.add([Document(nasty, id=nasty, title=nasty, metadata={"authors": [nasty]})])
        views = [
            index.search(nasty),
            index.explain(nasty, nasty, filter={nasty: nasty}),
            compare({nasty: index}, nasty),
        ]
    allowed = {"div", "span", "mark", "table", "thead", "tbody", "tr", "th", "td", "style", "class"}
    for view in views:
        page = Page(view._repr_html_())
        assert page.tags <= allowed
        assert "<script>x</script><img src=x onerror='y'> &amp;" in page.text
        assert (page.text + str(view)).replace("\n", "").isprintable()
        assert "[red]" in view.table().text(width=500)


def test_chinese_columns_line_up(index):
    lines = compare({"中文": index.bm25, "x": index.bm25}, "green lamp").table().text().splitlines()

    def column(line, text):
        before = line[: line.rindex(text)]
        return sum(1 + (unicodedata.east_asian_width(c) == "W") for c in before)

    assert column(lines[1], "x") == column(lines[3], "绿色") == column(lines[6], "Red")


def test_chinese_breaks_between_characters_but_not_before_a_stop():
    assert Table([], [], above=cell("X-200 适用于房间。好")).text(width=12).splitlines() == [
        "X-200 适用于",
        "房间。好",
    ]
    assert Table([], [], above=cell("一二三。")).text(width=6) == "一二\n三。"


def test_show_marks_terms_in_a_terminal(index, capsys, monkeypatch):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "NO_COLOR": ""}.items():
        monkeypatch.setenv(name, value)
    hits = index.search("lamp")
    hits.show()
    assert "\x1b[30;103mlamp\x1b[0m" in capsys.readouterr().out
    assert "\x1b" not in str(hits)


def test_hits_outlive_their_index_and_can_be_pickled():
    index = HybridIndex(embedder=None, analyzer=lambda text: text.split())
    index.add(LAMPS)
    hits, store = index.search("lamp"), weakref.ref(index.store)
    index.close()
    del index
    gc.collect()
    assert store() is None
    copy = pickle.loads(pickle.dumps(hits))
    assert (type(copy), copy, copy.snippets()) == (Hits, hits, hits.snippets())
    assert json.loads(json.dumps(hits.to_dicts()))[1]["id"] == ids(hits)[1] == "b"


def test_a_data_frame(index):
    table = index.search("green lamp").to_pandas().set_index("id")
    assert table["bm25_rank"].fillna(0).to_dict() == {"a": 1, "b": 2, "c": 0}
    assert table.loc["a", "metadata.year"] == 2019
    assert list(Hits().to_pandas()["id"]) == []


def test_a_missing_package_is_named(index, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(HybridRagError, match="pip install pandas"):
        index.search("lamp").to_pandas()


def test_a_long_or_empty_result_says_so(index):
    assert "2 of 3 hits are shown." in index.search("lamp").table(limit=2).text()
    assert str(Hits()) == "No hits."
