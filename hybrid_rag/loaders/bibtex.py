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

MAX_EXPANSION = 100_000  # strings that each double the last would otherwise fill the memory

_MARK = re.compile(r'\\.|[{}"#=]')
_FIELD_NAME = re.compile(r'[\s}"]([\w-]+)\s*$')  # not the a of a bare x.org?a=b
_NAME_PART = re.compile(r"(?:^|,)\s*([a-z-]+)\s*=")  # BibLaTeX's family=Berg, given=Anna
_CHINESE_NAMES = re.compile(r"[\u3400-\u9fff]{2,}(?:\s*[,，、]\s*[\u3400-\u9fff]{2,}){2,}[,，]?")

for _parser in ("bibtexparser", "pylatexenc"):  # else they print what we report with its place
    logging.getLogger(_parser).addHandler(logging.NullHandler())


def read(source: Source) -> Iterator[Entry]:
    from bibtexparser import model
    from bibtexparser.splitter import Splitter

    text = source.export()
    if "@" not in text and re.search(r"(?m)^[ \t]*[^%\s]", text):
        raise LoadError("not BibTeX: there is no @entry.")
    strings: dict[str, str] = {}
    entries = []
    for block in Splitter(text).split().blocks:
        while isinstance(block, model.ParsingFailedBlock) and block.ignore_error_block:
            block = block.ignore_error_block  # only a key or a field is repeated
        if isinstance(block, model.ParsingFailedBlock):
            reason = str(getattr(block.error, "abort_reason", block.error)).rstrip(". ")
            yield _place(block), LoadError(f"the entry cannot be parsed ({reason}).")
        elif isinstance(block, model.String):
            strings[block.key.lower()] = _value(block.value, strings)
        elif isinstance(block, model.Entry):
            try:
                entries.append((block, _fields(block, strings)))
            except LoadError as error:
                yield _place(block), error
    by_key = {entry.key: fields for entry, fields in entries}
    for entry, fields in entries:
        parent = by_key.get(fields["crossref"], {}) if "crossref" in fields else {}
        inherited = {name: parent[name] for name in ("year", "date", "booktitle") if name in parent}
        yield _place(entry), partial(_paper, entry.key, entry.entry_type, inherited | fields)


def _fields(entry: Any, strings: dict[str, str]) -> dict[str, str]:
    """Of a repeated field, BibTeX takes the first; but some exports repeat `keywords` for each."""
    pairs = [(_field_name(field.key), _value(field.value, strings)) for field in entry.fields]
    words = [value for name, value in pairs if name in ("keywords", "keyword")]
    return dict(reversed(pairs)) | {"keywords": ",".join(words)}


def _field_name(written: str) -> str:
    """bibtexparser takes all since the last comma, with any remark on the lines before."""
    return written.rpartition("\n")[2].strip().lower()


def _value(written: str, strings: dict[str, str]) -> str:
    """Texts and @string names joined by #, which bibtexparser leaves as they are written."""
    parts, start, last, depth, quoted = [], 0, 0, 0, False
    for mark in _MARK.finditer(written):
        depth += (mark[0] == "{") - (mark[0] == "}")
        quoted ^= mark[0] == '"' and not depth
        if depth or quoted:
            continue
        if mark[0] == "#":
            parts.append(written[start : mark.start()].strip())
            start = mark.end()
        elif mark[0] == "=" and (field := _FIELD_NAME.search(written, last, mark.start())):
            raise LoadError(f"a comma is missing before the field {field[1]!r}.")
        last = mark.start()
    parts.append(written[start:].strip())
    texts = [
        p[1:-1] if p[:1] + p[-1:] in ("{}", '""') else strings.get(p.lower(), p) for p in parts
    ]
    if sum(map(len, texts)) > len(written) + MAX_EXPANSION:
        raise LoadError(f"@string names make {written[:40]!r} far too long.")
    return "".join(texts)


def _place(block: Any) -> str:
    return f"line {block.start_line + 1}"


def _paper(key: str, kind: str, fields: dict[str, str]) -> Document:
    def raw(*names: str) -> str:
        return next(filter(None, map(fields.get, names)), "")

    return paper(
        id=key,
        title=": ".join(decode(part) for part in (raw("title"), raw("subtitle")) if part),
        abstract=decode(raw("abstract")),
        authors=map(_name, _names(raw("author", "editor"))),
        date=raw("year", "date"),
        tags=re.split("[,;，；]", decode(raw("keywords"))),
        collections=decode(raw("groups")).split(","),
        doi=re.sub(r"[\\{}]", "", raw("doi")),
        url=re.sub(r"\\url\b|[\\{}]", "", raw("url")),
        publication=decode(raw("journal", "journaltitle", "booktitle")),
        kind=kind.lower(),
    )


def _names(written: str) -> Iterator[str]:
    """Chinese databases part names with semicolons or commas. Two with a comma may be one name."""
    from bibtexparser.middlewares.names import split_multiple_persons_names

    for name in split_multiple_persons_names(" ".join(written.split())):
        if _CHINESE_NAMES.fullmatch(name):
            yield from re.split("[,，、]", name)
        elif name != "others":
            yield from [name] if re.search(r"[{\\&]", name) else re.split("[;；]", name)


def _name(name: str) -> str:
    from bibtexparser.middlewares.names import parse_single_name_into_parts

    _, *pieces = _NAME_PART.split(name)
    if "family" in (named := dict(zip(pieces[::2], map(decode, pieces[1::2]), strict=True))):
        return person(f"{named.get('prefix', '')} {named['family']}", named.get("given", ""))
    parts = parse_single_name_into_parts(name, strict=False)
    return person(
        decode(" ".join(parts.von + parts.last)), decode(" ".join(parts.first + parts.jr))
    )
