"""A BEIR folder: corpus.jsonl, queries.jsonl and qrels/SPLIT.tsv, each plain or gzipped."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from hybrid_rag.documents import Document
from hybrid_rag.errors import InputError
from hybrid_rag.evaluation.judgments import Judgments, as_id, collect, field_names
from hybrid_rag.evaluation.lines import json_lines, read_lines, table_rows

_COLUMNS = ("id", "relevant", "grade")  # query-id, corpus-id and score


def read_beir(
    folder: str | PathLike[str], split: str = "test", *, encoding: str = "utf-8"
) -> Judgments:
    """The queries that `split` judges."""
    records = _records(_find(folder, "queries.jsonl"), encoding)
    queries = {id: record["text"] for _, id, record in records}
    return collect(_qrels(_find(folder, f"qrels/{split}.tsv"), queries, encoding))


def read_corpus(folder: str | PathLike[str], *, encoding: str = "utf-8") -> Iterator[Document]:
    for where, id, record in _records(_find(folder, "corpus.jsonl"), encoding):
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


def _records(path: Path, encoding: str) -> Iterator[tuple[str, str, dict[str, Any]]]:
    seen = set()
    for where, record in json_lines(path, read_lines(path, encoding)):
        try:
            if not (isinstance(record, dict) and {"_id", "text"} <= record.keys()):
                raise InputError('expected an object with "_id" and "text"')
            if (id := as_id(record["_id"])) in seen:
                raise InputError(f"the id {id!r} is used twice")
            seen.add(id)
            yield where, id, record
        except InputError as error:
            raise InputError(f"{where}: {error}.") from None
    if not seen:
        raise InputError(f"{path} is empty.")


def _qrels(
    path: Path, queries: dict[str, str], encoding: str
) -> Iterator[tuple[str, dict[str, str]]]:
    """Columns go by their names; without a header, they are in BEIR's order."""
    lines = list(read_lines(path, encoding))
    if rows := list(table_rows(path, lines, lambda row: set(_COLUMNS) <= field_names(row).keys())):
        _, header = rows.pop(0)
        places = [header.index(field_names(header)[role]) for role in _COLUMNS]
    else:
        places = [0, 1, 2]
        split = ((f"{path}, line {n}", line.split("\t")) for n, line in enumerate(lines, start=1))
        rows = [(w, [cell.strip() for cell in row]) for w, row in split if "".join(row).strip()]
        if bad := next((where for where, row in rows if len(row) != 3), None):
            raise InputError(f"{bad}: expected query-id, corpus-id and score, between tabs.")
        if rows and rows[0][1][0] not in queries and not rows[0][1][2][-1:].isdigit():
            del rows[0]  # a header with other names
    for where, row in rows:
        query, document, grade = (row[place] if place < len(row) else "" for place in places)
        if query not in queries:
            raise InputError(f"{where}: queries.jsonl has no query {query!r}.")
        yield where, {"id": query, "query": queries[query], "relevant": document, "grade": grade}
