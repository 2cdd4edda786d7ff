import io
import json
import sys
import unicodedata

import pytest

LAMPS = [
    {"id": "a", "text": "green lamp", "year": 2019, "code": "7", "tags": ["Home"]},
    {"id": "b", "text": "red lamp", "year": 2023, "code": "007"},
]


def test_json_and_explain(run, indexed):
    indexed(*LAMPS)
    [hit] = run("search", "green", "--json").json()
    assert (hit["rank"], hit["id"], hit["text"]) == (1, "a", "green lamp")
    assert f"bm25 terms: green {hit['score']:.3f}" in run("search", "green", "--explain").out
    assert run("search", "zebra", "--json").json() == []
    assert run("search", "zebra").err == "No hits.\n"


def test_why_a_document_or_a_file_is_missing(run, indexed, tmp_path):
    indexed(*LAMPS)
    (tmp_path / "note.md").write_text("a kettle")
    run("index", "note.md")
    assert "(its year is 2019)" in run("search", "lamp", "--why=a", "--filter=year>2020").out
    assert run("search", "lamp", "--why=note.md", "--json").json()["reason"] == "not_retrieved"


def test_a_filter_that_nothing_passes_lists_the_keys(run, indexed):
    indexed(*LAMPS)
    assert "Keys in use: year, code, tags." in run("search", "lamp", "--filter=Year>2000").err


@pytest.mark.parametrize(
    ("conditions", "ids"),
    [
        (["year>=2020"], "b"),
        (["year = 2019"], "a"),
        (["year!=2019"], "b"),
        (["code=7"], "a"),
        (["code=007"], "b"),
        (["tags~hom"], "a"),
        (["year>2000", "year<2020"], "a"),
        (['{"year": {"$in": [2019, 2023]}}'], "ab"),
    ],
)
def test_filters(run, indexed, conditions, ids):
    indexed(*LAMPS)
    found = run("search", "lamp", "--json", *(f"--filter={c}" for c in conditions)).json()
    assert sorted(hit["id"] for hit in found) == list(ids)


@pytest.mark.parametrize(
    ("option", "code", "cause"),
    [
        ("--filter=year", 1, "year>=2020"),
        ("--filter={year}", 1, "not JSON"),
        ('--filter={"a": {"$near": 1}}', 1, "$near"),
        ("--mode=dense", 1, "embedder"),
        ("--mode=psychic", 2, "hybrid"),
        ("-k0", 2, "-k"),
    ],
)
def test_mistakes(run, indexed, option, code, cause):
    indexed(*LAMPS)
    assert cause in run("search", "lamp", option, code=code).err


def test_queries_are_read_from_a_pipe(run, indexed, monkeypatch):
    indexed(*LAMPS)
    monkeypatch.setattr(sys, "stdin", io.StringIO("green\n\nred\n"))
    lines = run("search", "--json").out.splitlines()
    assert [json.loads(line)[0]["id"] for line in lines] == ["a", "b"]


def test_documents_cannot_command_the_terminal(run, indexed, tmp_path):
    nasty = "lamp \x1b]0;x\x07\x9b2J\x08\u202e\ud800 [red]:smile:[/b]"
    record = {"id": nasty, "title": nasty, "text": nasty, "authors": [nasty], "year": nasty}
    results = [indexed(record, record)]
    (tmp_path / "\x1b[2J.md").write_text("lamp")
    (tmp_path / "\x1b[2J.txt").write_bytes(b"\xff")
    (tmp_path / "q.json").write_text(json.dumps({nasty: ["\x1b[2J.md", "\x1babsent"]}))
    results += [
        run("index", "\x1b[2J.md", "\x1b[2J.txt", code=3),
        run("info", "--sources"),
        run("eval", "q.json", "--misses", 5),
        shown := run("search", "lamp", "--explain"),
        exact := run("search", "smile", "--json"),
    ]
    assert all((r.out + r.err).replace("\n", "").isprintable() for r in results)
    assert "[red]:smile:[/b]" in shown.out
    assert exact.json()[0]["text"] == nasty


def test_chinese_wraps_within_the_terminal(run, indexed, monkeypatch):
    indexed({"id": "a", "title": "报销", "text": "差旅报销需要发票" * 9})
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("TTY_COMPATIBLE", "0")  # no colours to count
    lines = run("search", "报销").out.splitlines()
    widths = [sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line) for line in lines]
    assert max(widths) == 40
    assert len({len(line) - len(line.lstrip()) for line in lines[4:]}) == 1
