"""JSON Lines, and JSON files that hold a list of records or of CSL references."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from hybrid_rag.display.faults import json_fault
from hybrid_rag.documents import Document
from hybrid_rag.loaders import csl, records
from hybrid_rag.loaders.problems import LoadError, NotDocumentsError
from hybrid_rag.loaders.source import Entry, Source


def read_lines(source: Source) -> Iterator[Entry]:
    # Not splitlines(): a JSON string may hold U+2028 and the like as they are.
    for number, line in enumerate(source.export().split("\n"), start=1):
        if line.strip():
            yield f"line {number}", partial(_line, line, source)


def _line(line: str, source: Source) -> Document:
    try:
        record = json.loads(line)
    except ValueError as error:
        advice = " If the file is one JSON list, name it .json." * line.lstrip().startswith("[")
        raise LoadError(f"not one JSON value ({json_fault(error)}).{advice}") from None
    return records.document(record, source)


def read_list(source: Source) -> Iterator[Entry]:
    text = source.export()
    try:
        items: Any = json.loads(text)
    except ValueError as error:
        advice = "If it has a record on each line, name it .jsonl."
        raise LoadError(f"not JSON ({json_fault(error)}). {advice}") from None
    if isinstance(items, dict):
        lone = "title" in items and "type" in items and csl.is_reference(items)
        items = [items] if lone else items.get("items", items.get("references"))
    if not isinstance(items, list):
        raise NotDocumentsError("expected a JSON list of records or of CSL references.")
    objects = [item for item in items if isinstance(item, dict)]
    references = not source.text_fields and any(map(csl.is_reference, objects))
    if items and not references and not any(records.has_text(o, source) for o in objects):
        raise NotDocumentsError(records.no_text(objects[0] if objects else (), source))
    make = csl.document if references else partial(records.document, source=source)
    for number, item in enumerate(items, start=1):
        yield f"item {number}", partial(make, item)
