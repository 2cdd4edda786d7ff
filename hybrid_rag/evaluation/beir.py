"""A BEIR folder: corpus.jsonl, queries.jsonl and qrels/SPLIT.tsv, each plain or gzipped."""

import csv
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from hybrid_rag.documents import Document
from hybrid_rag.errors import InputError
from hybrid_rag.evaluation.judgments import Judgments, as_id, collect
from hybrid_rag.evaluation.lines import json_lines, read_lines


def read_beir(folder: str | PathLike[str], split: str = "test") -> Judgments:
    """The queries that `split` judges."""
    queries = {id: record["text"] for _, id, record in _records(_find(folder, "queries.jsonl"))}
    return collect(_qrels(_find(folder, f"qrels/{split}.tsv"), queries))


def read_corpus(folder: str | PathLike[str]) -> Iterator[Document]:
    for where, id, record in _records(_find(folder, "corpus.jsonl")):
        text, title = record["text"] or "", record.get("title") or ""
        try:
            yield Document(text, id=id, title=title, metadata=record.get("metadata"))
        except InputError as error:
            raise InputError(f"{where}: {error}") from None


def _find(folder: str | PathLike[str], name: str) -> Path:
    plain = Path(folder).expanduser() / name
    for path in (plain, plain.with_name(f"{plain.name}.gz")):
        if path.is_file():
            return path
    others = ", ".join(sorted(path.name for path in plain.parent.glob(f"*{plain.suffix}*")))
    raise InputError(
        f"The BEIR folder {folder} has no {name}" + (f", only {others}." if others else ".")
    )


def _records(path: Path) -> Iterator[tuple[str, str, dict[str, Any]]]:
    seen = set()
    for where, record in json_lines(path, read_lines(path)):
        try:
            if not (isinstance(record, dict) and {"_id", "text"} <= record.keys()):
                raise InputError('expected an object with "_id" and "text"')
            if (id := as_id(record["_id"])) in seen:
                raise InputError(f"the id {id!r} is used twice")
            seen.add(id)
            yield where, id, record
        except InputError as error:
            raise InputError(f"{where}: {error}.") from None


def _qrels(path: Path, queries: dict[str, str]) -> Iterator[tuple[str, dict[str, str]]]:
    rows = csv.reader(read_lines(path), delimiter="\t")
    try:
        for place, row in enumerate(row for row in rows if "".join(row).strip()):
            where = f"{path}, line {rows.line_num}"
            if len(row) != 3:
                raise InputError(f"{where}: expected query-id, corpus-id and score, between tabs.")
            query, document, grade = map(str.strip, row)
            if query in queries:
                fields = {"id": query, "query": queries[query], "relevant": document}
                yield where, {**fields, "grade": grade}
            elif place or grade[-1:].isdigit():  # else it is the header
                raise InputError(f"{where}: queries.jsonl has no query {query!r}.")
    except csv.Error as error:
        raise InputError(f"{path}, line {rows.line_num}: {error}.") from None
