import gzip

import pytest

from hybrid_rag import Document, HybridRagError
from hybrid_rag.evaluation import read_beir, read_corpus, read_judgments

FILES = {
    "corpus.jsonl": '{"_id": 1, "title": null, "text": "猫\u2028"}\n\n'
    '{"_id": "d 2", "title": "T", "text": "dog", "metadata": {"year": 2020}}\n',
    "queries.jsonl": '{"_id": "a", "text": "猫"}\n{"_id": "b", "text": "dogs"}\n',
    "qrels/test.tsv": "query-id\tcorpus-id\tscore\na\t1\t2\na\td 2\t0\n",
    "qrels/dev.tsv": "b\td 2\t1\r\n",
}


def write(folder, files=FILES, zipped=False):
    (folder / "qrels").mkdir()
    for name, text in files.items():
        data = gzip.compress(text.encode()) if zipped else text.encode()
        (folder / (name + ".gz" * zipped)).write_bytes(data)
    return folder


@pytest.mark.parametrize("zipped", [False, True])
def test_a_folder_is_read_split_by_split(tmp_path, zipped):
    test = read_beir(write(tmp_path, zipped=zipped))
    assert (test.queries, test.qrels) == ({"a": "猫"}, {"a": {"1": 2, "d 2": 0}})
    assert read_judgments(tmp_path, "dev").qrels == {"b": {"d 2": 1}}
    assert list(read_corpus(tmp_path)) == [
        Document("猫\u2028", id="1"),
        Document("dog", id="d 2", title="T", metadata={"year": 2020}),
    ]


@pytest.mark.parametrize(
    "qrels",
    [
        "score\tcorpus-id\tquery-id\n2\t1\ta\n",
        "Judged in March\n\nQuery-ID;Corpus-ID;Score;Remarks;\na;1;2;sure;\n;;;;\n",
        "topic\tdocument\trel\na\t1\t2\n",
    ],
)
def test_qrels_as_spreadsheets_save_them(tmp_path, qrels):
    assert read_beir(write(tmp_path, {**FILES, "qrels/test.tsv": qrels})).qrels == {"a": {"1": 2}}


def test_a_missing_split_lists_the_others(tmp_path):
    with pytest.raises(HybridRagError, match=r"no qrels/train\.tsv, only dev\.tsv, test\.tsv"):
        read_beir(write(tmp_path), "train")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("qrels/test.tsv", "c\t1\t1\n", "line 1: queries.jsonl has no query 'c'"),
        ("qrels/test.tsv", "a 1 1\n", "line 1: expected query-id"),
        ("qrels/test.tsv", "a\t1\t0.5\n", "line 1: a grade must be a whole number"),
        ("queries.jsonl", '\n{"text": "x"}', 'line 2: expected an object with "_id"'),
        ("queries.jsonl", '{"_id": "a", "text": "x"}\n' * 2, "line 2: the id 'a' is used twice"),
        ("queries.jsonl", "```json\n{}", "line 1 is not valid JSON.*near '```json'"),
        ("queries.jsonl", "", "queries.jsonl is empty"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, name, text, cause):
    with pytest.raises(HybridRagError, match=cause):
        read_beir(write(tmp_path, {**FILES, name: text}))
