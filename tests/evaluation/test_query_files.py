import numpy as np
import pytest

from hybrid_rag import Document, HybridRagError
from hybrid_rag.evaluation import Judgments, read_judgments

EXPECTED = Judgments({"q1": "cats, big", "q2": "狗"}, {"q1": {"a b": 1, "7": 1}, "q2": {"c": 1}})


def read(folder, name, text):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_judgments(folder / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.jsonl", '{"query": "cats, big", "relevant": ["a b", 7]}\n\n["狗", "c"]'),
        ("q.jsonl", '\ufeff["cats, big", ["a b", 7]]\n\ufeff["狗", "c"]'),
        ("q.json", '{"cats, big": ["a b", 7], "狗": "c"}'),
        ("q.csv", 'query,relevant\n"cats, big",a b;7\n狗,c\n'),
        ("q.csv", 'query, relevant\n"cats, big", "a b, 7"\n狗, c\n'),
        ("q.csv", "\ufeffsep=;\r\nMy set\r\n\r\nQuestion;Doc IDs;\r\ncats, big;a b|7\r\n;\r\n狗;c"),
        ("q.csv", ",query,relevant\n0,\"cats, big\",\"['a b', '7']\"\n1,狗,['c']\n"),
        ("q.csv", 'query,relevant,relevant\n"cats, big",a b,7\n狗,c\n'),
        ("q.csv", 'query,Relevant 1,Relevant 2\n"cats, big",a b,7\n狗,c,\n'),
        ("q.tsv", "doc_id\tquery\na b\tcats, big\nc\t狗\n7\tcats, big\n"),
        ("q.txt", "问题\t相关文档\ncats, big\ta b、7\n狗\tc\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text):
    assert read(tmp_path, name, text) == EXPECTED


@pytest.mark.parametrize(
    "values",
    [
        {"cats, big": ("a b", np.int64(7)), "狗": Document("dog", id="c")},
        [("cats, big", {"a b": 1, 7.0: 1}), {"question": "狗", "relevant_ids": ["c"]}],
    ],
)
def test_python_values(values):
    assert Judgments.of(values) == EXPECTED


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-16-be"])
def test_another_encoding_is_read_once_named(tmp_path, encoding):
    path = tmp_path / "q.csv"
    path.write_text('query,relevant\n"cats, big",a b;7\n狗,c\n', encoding)
    assert read_judgments(path, encoding=encoding) == EXPECTED
    with pytest.raises(HybridRagError, match="Unknown encoding 'ansi-zh'"):
        read_judgments(path, encoding="ansi-zh")


def test_a_column_for_one_id_is_never_split(tmp_path):
    found = read(tmp_path, "q.csv", 'id,query,doc_id,grade\nx,cats,"Report, 2020; v2",3.0\n')
    assert found.qrels == {"x": {"Report, 2020; v2": 3}}


def test_quotes_in_a_query_between_tabs_are_kept(tmp_path):
    found = read(tmp_path, "q.tsv", 'query\trelevant\n"red fox" den\ta\n')
    assert found.queries == {"q1": '"red fox" den'}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("q.csv", "cats,a\n", "needs a header"),
        ("q.csv", "query,relevant\ncats, big,a\n", "line 2 has more cells"),
        ("q.csv", "query,relevant,\ncats, big,a\n", "line 2 has more cells"),
        ("q.csv", 'query,relevant\n"cats,a\ndogs,b\n', "line 2 has a stray quote"),
        ("q.csv", "query,relevant\n,a\n", "line 2: the query must be some text"),
        ("q.csv", "id,query,relevant\n1,cats,a\n1,dogs,b\n", "stands for another query"),
        ("q.csv", "query,relevant,grade\ncats,a,1\ncats,a,2\n", "another grade"),
        ("q.csv", "query,doc_id,relevant\ncats,a,1\n", "both 'docid' and 'relevant'"),
        ("q.csv", "query,relevant\n狗,a\n".encode("gbk"), "not utf-8.*--encoding"),
        ("q.csv", "query,relevant\ncats,a\n".encode("utf-16-le"), "null bytes.*--encoding"),
        ("q.csv", "query,relevant\n", "holds no judgments"),
        ("q.jsonl", "", "holds no judgments"),
        ("q.jsonl", '[\n{"query": "cats", "relevant": "a"}\n]', "line 1 opens one JSON list"),
        ("q.csv.gz", "query,relevant\n", "Cannot read"),
        ("q.jsonl", '{"query": "cats"}', 'line 1: expected the keys "query" and "relevant"'),
        ("q.jsonl", '{"query": "cats", "relevant": [true]}', "an id must be"),
        ("q.json", "3", "not a int"),
    ],
)
def test_a_fault_is_named(tmp_path, name, text, cause):
    with pytest.raises(HybridRagError, match=cause):
        read(tmp_path, name, text)
