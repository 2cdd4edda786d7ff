"""CSV and TSV as spreadsheets save them, Zotero's CSV export included."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from hybrid_rag.documents import Document
from hybrid_rag.loaders import records
from hybrid_rag.loaders.columns import Column, column
from hybrid_rag.loaders.papers import paper, written_person
from hybrid_rag.loaders.problems import LoadError, LoadWarning, NotDocumentsError
from hybrid_rag.loaders.records import normal
from hybrid_rag.loaders.source import Entry, Source

Row = tuple[int, list[str]]  # the line on which it starts, and its cells

DELIMITERS = ",;\t|"
HEADER_WITHIN = 20  # rows, not counting empty ones
_ZOTERO_COLUMNS = {"itemtype", "title", "abstractnote"}


def read(source: Source) -> Iterator[Entry]:
    text = source.export()
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    delimiter, (start, header) = _header(text, source)
    names = [name.lower() or f"column {number}" for number, name in enumerate(header, start=1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise LoadError(f"the header on line {start} has {repeated[0]!r} twice.")
    rows = [(line, row) for line, row in _rows(text, delimiter) if line > start and row != header]
    from_zotero = not source.text_fields and set(map(normal, names)) >= _ZOTERO_COLUMNS
    columns = {} if from_zotero else _columns(names, rows, source)
    for name, each in columns.items():
        if each.doubt:
            line, advice = each.doubt
            yield f"line {line}", LoadWarning(f"in the column {name!r}, {advice}")
    for line, row in rows:
        if len(row) > len(names):
            advice = f"Quote any text that holds {delimiter!r}."
            yield f"line {line}", LoadError(f"{len(row)} cells for {len(names)} columns. {advice}")
            continue
        cells = dict(zip(names, row + [""] * len(names), strict=False))
        make = _zotero_paper if from_zotero else partial(_document, columns=columns, source=source)
        yield f"line {line}", partial(make, cells)


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    """The rows that are not empty, without trailing empty cells."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise LoadError(f"the row on line {line} has a stray quote ({error}).") from None


def _header(text: str, source: Source) -> tuple[str, Row]:
    """The delimiter, and the first row to name a text column; a wide one beats a lone title."""
    openings: list[tuple[str, Row]] = []
    for delimiter in DELIMITERS:
        with suppress(LoadError):  # quotes look stray under the wrong delimiter
            for row in islice(_rows(text, delimiter), HEADER_WITHIN):
                openings.append((delimiter, row))
    if headers := [(d, row) for d, row in openings if records.has_text(row[1], source)]:
        return min(headers, key=lambda each: (len(each[1][1]) == 1, each[1][0], -len(each[1][1])))
    widest = max((cells for _, (_, cells) in openings), key=len, default=[])
    raise NotDocumentsError(records.no_text(widest, source))


def _columns(names: list[str], rows: list[Row], source: Source) -> dict[str, Column]:
    """For each metadata column, what its cells stand for."""
    chosen = map(normal, (*source.text_fields, source.id_field or ""))
    texts = {*records.IDS, *records.TITLES, *records.TEXTS, *records.SUMMARIES, *chosen}
    return {
        name: column({line: row[place] for line, row in rows if any(row[place : place + 1])})
        for place, name in enumerate(names)
        if normal(name) not in texts
    }


def _document(cells: dict[str, str], columns: dict[str, Column], source: Source) -> Document:
    fields = {name: cell or None for name, cell in cells.items()}
    typed = {name: each.values.get(cells[name], fields[name]) for name, each in columns.items()}
    document = records.document(fields | typed, source)
    if not document.content:
        raise LoadWarning("passed over, since the row has no title or text.")
    return document


def _zotero_paper(cells: dict[str, str]) -> Document:
    by_name = {normal(name): cell for name, cell in cells.items()}

    def first(*names: str) -> str:
        return next(filter(None, map(by_name.get, names)), "")

    if not first("itemtype", "title"):
        raise LoadWarning("passed over, since the row has no item type or title.")
    if (kind := first("itemtype").lower()) in ("attachment", "note", "annotation"):
        raise LoadWarning(f"passed over, since Zotero's {kind}s are not papers.")
    return paper(
        id=first("key"),
        title=first("title"),
        abstract=first("abstractnote"),
        authors=map(written_person, first("author", "editor").split(";")),
        date=first("publicationyear", "date"),
        tags=f"{first('manualtags')};{first('automatictags')}".split(";"),
        doi=first("doi"),
        url=first("url"),
        publication=first("publicationtitle"),
        kind=first("itemtype"),
    )
