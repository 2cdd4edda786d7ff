"""BibTeX and BibLaTeX."""

import logging
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from hybrid_rag.documents import Document
from hybrid_rag.loaders.latex import decode
from hybrid_rag.loaders.papers import paper, person
from hybrid_rag.loaders.problems import LoadError
from hybrid_rag.loaders.source import Entry, Source

for _parser in ("bibtexparser", "pylatexenc"):  # else they print what we report with its place
    logging.getLogger(_parser).addHandler(logging.NullHandler())


def read(source: Source) -> Iterator[Entry]:
    from bibtexparser import Library, model
    from bibtexparser.middlewares import default_parse_stack
    from bibtexparser.splitter import Splitter

    text = source.text()
    blocks = []
    for block in Splitter(text).split().blocks:
        while isinstance(block, model.ParsingFailedBlock) and block.ignore_error_block:
            block = block.ignore_error_block  # only a key or a field is repeated
        if isinstance(block, model.ParsingFailedBlock):
            reason = str(getattr(block.error, "abort_reason", block.error)).rstrip(". ")
            yield _place(block), LoadError(f"the entry cannot be parsed ({reason}).")
        elif isinstance(block, model.Entry | model.String):
            blocks.append(block)
    entries = [block for block in blocks if isinstance(block, model.Entry)]
    if not entries and "@" not in text and re.search(r"(?m)^[ \t]*[^%\s]", text):
        raise LoadError("not BibTeX: there is no @entry.")
    keys = [entry.key for entry in entries]
    for number, entry in enumerate(entries):
        entry.key = str(number)  # a library holds each key once
    strings = {block.key: block for block in blocks if isinstance(block, model.String)}
    library = Library([*strings.values(), *entries])
    for middleware in default_parse_stack(allow_inplace_modification=True):
        library = middleware.transform(library)
    records = [{f.key.lower(): str(f.value) for f in entry.fields} for entry in entries]
    by_key = dict(zip(keys, records, strict=True))
    for key, entry, fields in zip(keys, entries, records, strict=True):
        parent = by_key.get(fields.get("crossref", ""), {})
        inherited = {name: parent[name] for name in ("year", "date", "booktitle") if name in parent}
        yield _place(entry), partial(_paper, key, entry.entry_type, inherited | fields)


def _place(block: Any) -> str:
    return f"line {block.start_line + 1}"


def _paper(key: str, kind: str, fields: dict[str, str]) -> Document:
    from bibtexparser.middlewares.names import split_multiple_persons_names

    def raw(*names: str) -> str:
        return next(filter(None, map(fields.get, names)), "")

    names = split_multiple_persons_names(raw("author", "editor"))
    return paper(
        id=key,
        title=": ".join(decode(part) for part in (raw("title"), raw("subtitle")) if part),
        abstract=decode(raw("abstract")),
        authors=[_name(name) for name in names if name != "others"],
        date=raw("year", "date"),
        tags=re.split("[,;，；]", decode(raw("keywords", "keyword"))),
        collections=decode(raw("groups")).split(","),
        doi=re.sub(r"[\\{}]", "", raw("doi")),
        url=re.sub(r"\\url\b|[\\{}]", "", raw("url")),
        publication=decode(raw("journal", "journaltitle", "booktitle")),
        kind=kind.lower(),
    )


def _name(name: str) -> str:
    from bibtexparser.middlewares.names import parse_single_name_into_parts

    parts = parse_single_name_into_parts(name, strict=False)
    return person(
        decode(" ".join(parts.von + parts.last)), decode(" ".join(parts.first + parts.jr))
    )
