import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybrid_rag.loaders import LoadError, LoadWarning, load

CLEAN = 'id,title,text,year\n007,报销,"a, b; ""c""",2023\n8,Lamp,green,2020\n'


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        'id;title;text;year\n007;报销;"a, b; ""c""";2023\n8;Lamp;green;2020\n',
        'id\ttitle\ttext\tyear\n007\t报销\ta, b; "c"\t2023\n8\tLamp\tgreen\t2020',
        CLEAN.replace("id,title,text", " ID ,Title,TEXT").replace("year", "YEAR"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        "My export, March\n\n" + CLEAN,
        "Text,,,\n" + CLEAN,
        "sep=,\n" + CLEAN + "id,title,text,year\n",
    ],
)
def test_as_spreadsheets_save_it(write, text):
    assert [(d.id, d.title, d.text, d.metadata) for d in load(write("a.csv", text))] == [
        ("007", "报销", 'a, b; "c"', {"year": 2023}),
        ("8", "Lamp", "green", {"year": 2020}),
    ]


def test_any_cells_come_back(write):
    cell = st.text('ab报 ,;|\t"\n', min_size=1).map(str.strip).filter(bool)

    @settings(max_examples=150)
    @given(st.lists(st.tuples(cell, cell), min_size=1, max_size=4), st.sampled_from(",;\t|"))
    def check(rows, delimiter):
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([("title", "text"), *rows])
        assert [(d.title, d.text) for d in load(write("a.csv", text.getvalue()))] == rows

    check()


@pytest.mark.parametrize(
    ("cells", "values", "note"),
    [
        (["1", "-2.50", "1E+03", "９", "n/a", ""], [1, -2.5, 1000, 9, None, None], None),
        (["TRUE", "false", "n/a"], [True, False, None], None),
        (["15/03/2024", "2/11/2023"], ["2024-03-15", "2023-11-02"], None),
        (["3/15/2024", "11/2/2023"], ["2024-03-15", "2023-11-02"], None),
        (["2024/3/5", "-"], ["2024-03-05", None], None),
        (["05.03.2024"], ["2024-03-05"], None),
        (["2024年3月5日"], ["2024-03-05"], None),
        (["1/1/2024", "1/2/2024"], ["1/1/2024", "1/2/2024"], "line 3.*2024-02-01 or 2024-01-02"),
        (["007", "123"], ["007", "123"], None),
        (["red", "NA", "3"], ["red", "NA", "3"], None),
        (["2020", "2021", "soon"], [2020, 2021, "soon"], "line 4.*'soon' stays text"),
        (["1.234", "9,5"], ["1.234", "9,5"], "line 3.*'9,5' is ambiguous"),
    ],
)
def test_numbers_dates_and_flags(write, cells, values, note):
    path, notes = write("a.csv", "text;n\n" + "".join(f"x;{cell}\n" for cell in cells)), []
    assert [d.metadata["n"] for d in load(path, report=notes.append)] == values
    assert len(notes) == bool(note)
    if note:
        with pytest.warns(LoadWarning, match=note):
            list(load(path))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sku,blurb\n1,x\n", "sku, blurb.*--text-field"),
        ("id,text\n1,a\n2,b,c\n", "line 3: 3 cells for 2 columns"),
        ('id,text\n1,"open\n2,b\n', "line 2 has a stray quote"),
        ("text,a,a\nx,1,2\n", "'a' twice"),
        ("", "empty"),
    ],
)
def test_faults_are_named(write, text, cause):
    with pytest.raises(LoadError, match=cause):
        list(load(write("a.csv", text)))


def test_a_total_is_not_a_document_and_a_long_cell_is(write):
    with pytest.warns(LoadWarning, match="line 3"):
        [d] = load(write("a.csv", f"id,text,n\n1,{'x' * 200_000},2\nTotal,,2\n"))
    assert len(d.text) == 200_000
