"""The lines of a text file, plain or gzipped, and the JSON or the table in them."""

import csv
import gzip
import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from hybrid_rag.display.faults import ENCODING_ADVICE, json_fault, null_bytes
from hybrid_rag.errors import InputError

HEADER_LINES = 20  # a title or notes may stand above the header


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """Without byte-order marks, of which files that were joined have several."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding) as file:
            for number, line in enumerate(file, start=1):
                if "\0" in line:
                    raise InputError(f"{path}: {null_bytes(number, encoding)}")
                yield line.lstrip("\ufeff")
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. {ENCODING_ADVICE}") from None
    except UnicodeError:
        raise InputError(f"{path} is not {encoding}. {ENCODING_ADVICE}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}.") from None


def json_lines(path: Path, lines: Iterable[str]) -> Iterator[tuple[str, Any]]:
    """Each line's place and value."""
    for number, line in enumerate(lines, start=1):
        if line.strip():
            where = f"{path}, line {number}"
            if line.strip() == "[":
                raise InputError(f"{where} opens one JSON list; expected a record on each line.")
            yield where, parse_json(line, where)


def parse_json(text: str, where: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where} is not valid JSON: {json_fault(error)}.") from None


def table_rows(
    path: Path, lines: list[str], is_header: Callable[[list[str]], bool]
) -> Iterator[tuple[str, list[str]]]:
    """The header and the rows under it that are not empty, each with its place; or nothing."""
    for start, line in enumerate(lines[:HEADER_LINES]):
        for delimiter in "\t,;|":
            if is_header(line.split(delimiter)):
                rows = _rows(path, lines, start, delimiter)
                yield (header := next(rows))
                yield from (row for row in rows if any(row[1]) and row[1] != header[1])
                return


def _rows(
    path: Path, lines: list[str], start: int, delimiter: str
) -> Iterator[tuple[str, list[str]]]:
    rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        first = start + rows.line_num
        where = f"{path}, line {first + 1}"
        try:
            row = next(rows, None)
        except csv.Error as error:
            if delimiter != "\t" or start + rows.line_num > first + 1:
                raise InputError(
                    f"{where} has a stray quote or too long a cell: {error}."
                ) from None
            row = lines[first].split("\t")  # typed by hand, where a quote is only a quote
        if row is None:
            return
        yield where, [cell.strip() for cell in row]
