import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybrid_rag import HybridIndex
from hybrid_rag.loaders import LoadError, load
from hybrid_rag.loaders.latex import decode
from hybrid_rag.loaders.latex_parser import CONVERTER, to_text

CSL = {
    "id": "K1",
    "type": "article-journal",
    "title": "Films of <i>Cu</i><sub>2</sub>O",
    "abstract": "Gains of 50% &amp; more.",
    "author": [{"family": "Müster", "given": "A."}, {"family": "某", "given": "甲"}],
    "issued": {"date-parts": [["2021", 3]]},
    "keyword": "solar, oxide",
    "DOI": "https://doi.org/10.1/a_b",
    "container-title": "Films",
}
EXPORTS = {
    "a.json": json.dumps([CSL]),
    "a.bib": r"""@String{f = "Films"}
        @Article{K1, Title = {Films of {Cu$_2$O}}, abstract = "Gains of 50% \& more.",
          author = {A. M{\"u}ster and 某, 甲 and others}, date = {2021-03}, journaltitle = f,
          keywords = {solar}, keywords = {oxide}, doi = {10.1/a\_b}}""",
    "a.ris": "Provider: a database\n\nTY  - JOUR\nID  - K1\nT1  - Films of Cu2O\n"
    "AB  - Gains of 50%\n  & more.\nAU  - Müster, A.\nAU  - 某, 甲\nPY  - 2021///\n"
    "KW  - solar\noxide\nDO  - 10.1/a_b\nJO  - Films\nZZ  - unknown\nER  -\n",
    "a.csv": "Key,Item Type,Publication Year,Author,Title,Publication Title,DOI,Abstract Note,"
    'Manual Tags,Automatic Tags\nK1,journalArticle,2021,"Müster, A.; 某, 甲",Films of Cu2O,Films,'
    "10.1/a_b,Gains of 50% & more.,solar,oxide\n",
}
EXPORTS["narrow.ris"] = EXPORTS["a.ris"].replace("  -", " -")


@pytest.mark.parametrize("name", EXPORTS)
def test_every_format_gives_the_same_paper(write, name):
    [paper] = load(write(name, EXPORTS[name]))
    assert (paper.id, paper.title, paper.text) == ("K1", "Films of Cu2O", "Gains of 50% & more.")
    assert paper.metadata.pop("type")
    assert paper.metadata == {
        "authors": ["Müster, A.", "某甲"],
        "year": 2021,
        "tags": ["solar", "oxide"],
        "doi": "10.1/a_b",
        "publication": "Films",
    }


def test_title_authors_and_tags_find_a_paper_without_an_abstract(write):
    index = HybridIndex(embedder=None)
    index.add(load(write("a.json", json.dumps([{**CSL, "abstract": None}, {"title": "Other"}]))))
    for query in ("films", "Müster", "某甲", "solar"):
        assert [hit.id for hit in index.search(query)] == ["K1"]


@pytest.mark.parametrize(
    ("latex", "text"),
    [
        (r"{\'E}t\'e \v{s} \c c {\o} {\ss}", "Été š ç ø ß"),
        (r"{DNA} 1--2, $\alpha$-phase", "DNA 1–2, α-phase"),
        (r"400$^\circ$C, 20$^{\circ}$K", "400°C, 20°K"),
        (r"{A} 5% gain for $3 & #1 a_b", "A 5% gain for $3 & #1 a_b"),
        (r"\emph{a} \texttt{b} \mkbibquote{c} \textsc{d} {\LaTeX}", "a b c d LaTeX"),
        (r"\href{x.org}{site} \url{y.org}", "x.org site y.org"),
    ],
)
def test_latex(latex, text):
    assert decode(latex) == text


LATEX = [
    *"{}[]$%&#~^_*-`'!?\n ,中",
    *("two words", "etude", "\n\n", r"\'", r"\c ", r"\\", r"\frac ", r"\mathbf", r"\sqrt"),
    *(r"\section", r"\cite", r"\verb", r"\item ", r"\begin{quote}", r"\end{quote}"),
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(LATEX), max_size=12).map("".join))
def test_latex_is_read_in_runs_as_pylatexenc_reads_it_by_the_character(latex):
    def outcome(read):
        try:
            return read(latex)
        except Exception as error:
            return type(error)

    assert outcome(to_text) == outcome(CONVERTER.latex_to_text)


def test_bibtex_keeps_repeated_keys_and_reports_a_broken_entry(write, capfd):
    entries = [
        '@book{k, title = "One", author = {{Lamps and Kettles Ltd}}, crossref = {p}}',
        "@book{broken, title = {Open",
        '@book{k, title = "Two"}',
        "@comment{not an entry}",
        "@proceedings{p, year = 1999}",
    ]
    problems = []
    papers = list(load(write("a.bib", "\n".join(entries)), report=problems.append))
    assert [(p.id, p.title) for p in papers] == [("k", "One"), ("k#2", "Two"), ("p", "")]
    assert papers[0].metadata == {
        "authors": ["Lamps and Kettles Ltd"],
        "year": 1999,
        "type": "book",
    }
    assert "line 2" in str(problems[0]) and "line 3" in str(problems[1])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("remark", ["% checked", "checked", "\n  %doi = {10.1/x},", "\n % a\n % b"])
def test_a_remark_between_bibtex_fields_hides_none(write, remark):
    [paper] = load(write("a.bib", f"@book{{k,\n  title = {{T}}, {remark}\n  year = 1999\n}}"))
    assert paper.metadata == {"year": 1999, "type": "book"}


def test_bibtex_joins_strings(write):
    [paper] = load(write("a.bib", '@string{a = "On"}\n@book{k, title = a # " lamps " # {{LED}}}'))
    assert paper.title == "On lamps LED"


def test_ris_reports_records_without_a_start_or_an_end(write):
    text = "TY  - JOUR\nTI  - a\nTY  - JOUR\nTI  - b\nER  - \nTI  - c\nER  - \nTY  - JOUR\nTI  - d"
    problems = []
    assert [p.title for p in load(write("a.ris", text), report=problems.append)] == ["b"]
    assert [str(p).split(", ")[1][:6] for p in problems] == ["line 1", "line 6", "line 8"]


@pytest.mark.parametrize("name", ["a.ris", "a.bib", "a.json", "zotero.sqlite"])
def test_another_format_under_this_name_is_an_error(write, name):
    with pytest.raises(LoadError, match="not "):
        list(load(write(name, "<html>Please sign in</html>")))


def test_no_break_spaces_separate_bibtex_names(write):
    [paper] = load(write("a.bib", "@book{k, title={T}, author={Ng, Ann\xa0and\xa0Li, Bo}}"))
    assert paper.metadata["authors"] == ["Ng, Ann", "Li, Bo"]


@pytest.mark.parametrize(
    ("written", "authors"),
    [
        ("某甲,某乙,某丙", ["某甲", "某乙", "某丙"]),
        ("某甲;某乙;", ["某甲", "某乙"]),
        ("欧阳, 某某", ["欧阳某某"]),
        ("Ng, Ann; Li, Bo", ["Ng, Ann", "Li, Bo"]),
        ("{Lamps; Kettles}", ["Lamps; Kettles"]),
        (r"family=M{\"u}ster, given=Anna, prefix=von, useprefix=true", ["von Müster, Anna"]),
    ],
)
def test_bibtex_names_as_databases_write_them(write, written, authors):
    [paper] = load(write("a.bib", f"@book{{k, title={{T}}, author={{{written}}}}}"))
    assert paper.metadata["authors"] == authors


@pytest.mark.parametrize("title", ["{One}", '"One"', "1984", "one # two"])
def test_bibtex_reports_a_missing_comma(write, title):
    path, problems = write("a.bib", f"@book{{a, title={title} year=1999}}\n"), []
    path.write_text(path.read_text() + '@book{b, title="{E} m = 2"}')
    assert [paper.title for paper in load(path, report=problems.append)] == ["E m = 2"]
    assert "line 1: a comma is missing before the field 'year'" in str(problems[0])


def test_notes_and_attachments_in_zotero_s_csv_are_not_papers(write):
    path, notes = write("a.csv", EXPORTS["a.csv"] + "K2,attachment,,,a.pdf\nK3,note\n"), []
    assert [paper.id for paper in load(path, report=notes.append)] == ["K1"]
    assert ["not papers" in str(note) for note in notes] == [True, True]


def test_a_lone_csl_reference(write):
    [paper] = load(write("a.json", json.dumps(CSL)))
    assert (paper.id, paper.metadata["year"]) == ("K1", 2021)
