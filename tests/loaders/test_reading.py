import bz2
import gzip
import json
import lzma

import pytest

from hybrid_rag import HybridRagError
from hybrid_rag.loaders import LoadError, LoadWarning, load

SAMPLES = {
    "a.md": "---\nyear: 2024\n---\n# 报销 café\n\n第一行\nsecond line\n",
    "a.txt": "报销 café\nsecond line\n",
    "a.jsonl": '{"_id": "1", "title": "报销 café", "text": "x"}\n\n{"text": "y"}\n',
    "a.json": '[{"id": "1",\n"title": "报销 café", "issued": {"raw": "2020"}}]\n',
    "a.csv": 'id,text\n1,"报销\ncafé"\n',
    "a.bib": "@book{k,\n title = {报销\n café}\n}\n",
    "a.ris": "TY  - BOOK\nTI  - 报销 café\nER  - \n",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_byte_order_mark_and_line_endings_change_nothing(write, name):
    text = SAMPLES[name]
    clean = list(load(write(name, text)))
    assert "报销" in clean[0].content
    for saved in ("\ufeff" + text, text.replace("\n", "\r\n"), text.replace("\n", "\r")):
        assert list(load(write(name, saved))) == clean


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused_until_it_is_named(write, name, encoding):
    clean = list(load(write(name, SAMPLES[name])))
    path = write(name, SAMPLES[name].encode(encoding))
    with pytest.raises(LoadError, match="--encoding"):
        list(load(path))
    assert list(load(path, encoding=encoding)) == clean


def test_utf16_that_happens_to_be_valid_utf8_is_refused(write):
    with pytest.raises(LoadError, match="--encoding"):
        list(load(write("a.txt", "plain".encode("utf-16-le"))))


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("xz", lzma), ("bz2", bz2)])
def test_compressed_files_whole_and_cut_short(write, suffix, codec):
    data = codec.compress(SAMPLES["a.jsonl"].encode())
    assert [d.text for d in load(write(f"a.jsonl.{suffix}", data))] == ["x", "y"]
    with pytest.raises(LoadError, match=f"a.jsonl.{suffix}"):
        list(load(write(f"a.jsonl.{suffix}", data[:-12])))


def test_markdown_has_a_title_metadata_and_searchable_tags(write):
    path = write("n.md", "---\nday: 2024-03-01\ntags: [ops]\n---\n# Learn C#\n\nBody\n")
    [note] = load(path)
    assert (note.id, note.source, note.title, note.text) == (*[str(path)] * 2, "Learn C#", "Body")
    assert note.metadata == {"day": "2024-03-01", "tags": ["ops"]}
    assert note.body == "Body\nops"
    assert next(load(write("Trip plan.md", "No heading"))).title == "Trip plan"


@pytest.mark.parametrize(
    "block",
    ["title: a: b", "just prose", "a: &x [1]\nb: *x", pytest.param("a: " + "[" * 10**5, id="deep")],
)
def test_bad_front_matter_stays_in_the_text(write, block):
    with pytest.warns(LoadWarning, match="front matter"):
        [note] = load(write("n.md", f"---\n{block}\n---\nBody"))
    assert block in note.text


def test_beir_records(write):
    record = {"_id": 7, "title": "T", "text": "a\u2028b", "metadata": {"year": 2020}, "lang": "en"}
    [d] = load(write("corpus.jsonl", json.dumps(record, ensure_ascii=False)))
    assert (d.id, d.title, d.text) == ("7", "T", "a\u2028b")
    assert d.metadata == {"year": 2020, "lang": "en"}


def test_chosen_fields(write):
    path = write("faq.jsonl", '{"sku": "s1", "q": "Why?", "a": "Because.", "text": "other"}')
    [d] = load(path, text_fields=["q", "a"], id_field="sku")
    assert (d.id, d.text, d.metadata) == ("s1", "Why?\nBecause.", {"text": "other"})
    with pytest.raises(LoadError, match="no field 'answer'"):
        list(load(path, text_fields=["q", "answer"]))


def test_prose_under_an_unknown_name_is_pointed_out(write):
    with pytest.warns(LoadWarning, match="'answer'.*--text-field"):
        list(load(write("faq.jsonl", json.dumps({"title": "Why?", "answer": "word " * 30}))))


def test_bad_records_are_reported_with_their_place_and_the_rest_are_read(write):
    lines = ['{"text": "a"}', "{oops", "[1]", '{"x": 1}', '{"text": {}}', "[" * 10**5]
    path, problems = write("a.jsonl", "\n".join([*lines, '{"text": "b"}'])), []
    assert [d.text for d in load(path, report=problems.append)] == ["a", "b"]
    assert [str(p).split(": ")[0] for p in problems] == [f"{path}, line {n}" for n in range(2, 7)]
    with pytest.raises(LoadError, match="line 2"):
        list(load(path))


def test_repeated_ids_are_all_kept(write, tmp_path):
    write("a.jsonl", "\n".join(json.dumps({"id": id, "text": "x"}) for id in ("1", "1#2", "1")))
    write("b.jsonl", '{"id": "1", "text": "y"}')
    problems = []
    ids = [d.id for d in load(tmp_path, report=problems.append)]
    assert ids[:3] == ["1", "1#2", "1#3"] and ids[3].startswith("1@")
    assert [type(p) for p in problems] == [LoadWarning] * 2


def test_a_folder_gives_only_its_documents(write, tmp_path):
    for name in ("a.md", "sub/b.TXT", ".git/c.md", "node_modules/d.md", "e.pdf", "../secret.md"):
        write(f"notes/{name}", "text")
    write("notes/package.json", '{"name": "x"}')
    for name in ("corpus.jsonl", "queries.jsonl", "qrels/test.tsv"):
        write(f"notes/set/{name}", '{"text": "x"}')
    (tmp_path / "notes/link.md").symlink_to(tmp_path / "secret.md")
    problems = []
    found = [d.source for d in load(tmp_path / "notes", report=problems.append)]
    assert found == [str(tmp_path / "notes" / n) for n in ("a.md", "set/corpus.jsonl", "sub/b.TXT")]
    assert [type(p) for p in problems] == [LoadWarning] * 2
    assert "package.json" in str(problems[0]) and "1 .pdf, 1 links" in str(problems[1])


def test_mistakes_are_named(write, tmp_path):
    for path, options, cause in [
        (tmp_path / "absent", {}, "No such file"),
        (write("a.pdf", "x"), {}, "not read"),
        (write("a.txt", "x"), {"encoding": "klingon"}, "unknown encoding"),
        ("", {}, "empty"),
        (None, {}, "NoneType"),
    ]:
        with pytest.raises(HybridRagError, match=cause):
            list(load(path, **options))
