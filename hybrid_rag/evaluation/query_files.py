"""A file of queries with their relevant ids: JSON Lines, JSON, or a table."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, repeat
from os import PathLike
from pathlib import Path
from typing import Any

from hybrid_rag.errors import InputError
from hybrid_rag.evaluation.beir import read_beir
from hybrid_rag.evaluation.judgments import (
    NAMES,
    ONE_ID,
    Judgments,
    collect,
    field_names,
    simplified,
)
from hybrid_rag.evaluation.lines import json_lines, parse_json, read_lines, table_rows


def read_judgments(
    path: str | PathLike[str], split: str = "test", *, encoding: str = "utf-8"
) -> Judgments:
    """From a .jsonl, .json, .csv or .tsv file, plain or gzipped; or `split` of a BEIR folder."""
    path = Path(path).expanduser()
    judgments = (
        read_beir(path, split, encoding=encoding) if path.is_dir() else _file(path, encoding)
    )
    if not judgments:
        raise InputError(f"{path} holds no judgments.")
    return judgments


def _file(path: Path, encoding: str) -> Judgments:
    lines, name = list(read_lines(path, encoding)), path.name.lower().removesuffix(".gz")
    if name.endswith((".jsonl", ".ndjson")):
        return collect(json_lines(path, lines))
    if not name.endswith(".json"):
        return collect(_table(path, lines))
    try:
        return Judgments.of(parse_json("".join(lines), "The file"))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _table(path: Path, lines: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    rows = table_rows(path, lines, lambda row: {"query", "relevant"} <= field_names(row).keys())
    if (first := next(rows, None)) is None:
        raise InputError(
            f'{path} needs a header with the columns "query" and "relevant"; '
            "or, if it holds JSON, a name that ends in .jsonl or .json."
        )
    header = first[1]
    for where, cells in rows:
        if any(cells[max(place for place, name in enumerate(header, 1) if name) :]):
            raise InputError(
                f"{where} has more cells than the header: quote a cell that holds the delimiter."
            )
        record: dict[str, Any] = {}
        for name, cell in zip(header, chain(cells, repeat("")), strict=False):
            if (kind := simplified(name)) in NAMES["relevant"]:
                record.setdefault(kind, []).extend(_ids(cell, several=kind not in ONE_ID))
            else:
                record[name] = cell
        yield where, record


def _ids(cell: str, several: bool) -> list[Any]:
    """A list as JSON or Python writes it; or ids between the strongest separator present."""
    if cell.startswith("["):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return list(ast.literal_eval(cell))
    parts = [cell]
    if several:
        parts = re.split("[;；|\n]" if re.search("[;；|\n]", cell) else "[,，、]", cell)
    return [id for part in parts if (id := part.strip())]
