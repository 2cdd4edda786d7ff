"""Turns named fields, from a JSON object or a row of a table, into a document."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from hybrid_rag.documents import Document
from hybrid_rag.loaders.problems import LoadError
from hybrid_rag.loaders.source import Source

# Spelled as `normal` spells them; of those that a record has, the earliest is taken.
IDS = ("id", "docid", "documentid", "编号")
TITLES = ("title", "标题", "题名")
TEXTS = ("text", "content", "contents", "pagecontent", "body", "正文", "内容")
SUMMARIES = ("abstract", "abstractnote", "description", "summary", "摘要")
KEYWORDS = ("authors", "author", "tags", "keywords", "作者", "标签", "关键词")


@lru_cache(maxsize=4096)
def normal(name: str) -> str:
    """A field's name without case, spaces or punctuation: `_id`, `Id` and `ID ` are one."""
    return re.sub(r"[\W_]+", "", name.casefold())


def has_text(names: Iterable[str], source: Source) -> bool:
    known = map(normal, source.text_fields) if source.text_fields else TITLES + TEXTS + SUMMARIES
    return not set(known).isdisjoint(map(normal, names))


def no_text(names: Iterable[str], source: Source) -> str:
    wanted = " or ".join(source.text_fields) or "text, content, abstract or title"
    return (
        f"no field is called {wanted}; the fields are {', '.join(names)[:200] or 'none'}. "
        "Name the ones to search with --text-field (text_fields= in Python)."
    )


def with_keywords(text: str, keywords: Iterable[Any]) -> str | None:
    """An `index_text` that adds names and tags to the text; None if there are none."""
    lists = (value if isinstance(value, list) else [value] for value in keywords)
    lines = ["; ".join(item for item in items if isinstance(item, str)) for items in lists]
    return "\n".join(filter(None, [text, *lines])) if any(lines) else None


def keywords_in(fields: Mapping[str, Any]) -> list[Any]:
    return [value for name, value in fields.items() if normal(name) in KEYWORDS]


def document(record: Any, source: Source) -> Document:
    """Fields that are not the id, the title or the text become metadata."""
    if not isinstance(record, dict):
        raise LoadError(f"expected an object with named fields, not {str(record)[:40]!r}.")
    if not has_text(record, source):
        raise LoadError(no_text(record, source))
    fields = dict(record)
    texts = [_take(fields, [name], required=True) for name in source.text_fields]
    id = _take(fields, [source.id_field] if source.id_field else IDS, bool(source.id_field))
    title = _take(fields, TITLES).strip()
    text = "\n".join(filter(None, texts)) if texts else _take(fields, TEXTS + SUMMARIES)
    index_text = with_keywords(text, keywords_in(fields))
    for name in [name for name in fields if normal(name) == "metadata"]:
        if isinstance(fields[name], dict | None):
            fields |= fields.pop(name) or {}
    return Document(text, id=id or None, title=title, metadata=fields, index_text=index_text)


def _take(fields: dict[str, Any], names: Iterable[str], required: bool = False) -> str:
    """Remove the named fields up to the first that is not empty, and give that one as text."""
    wanted = [normal(name) for name in names]
    present = [name for name in fields if normal(name) in wanted]
    if required and not present:
        raise LoadError(f"there is no field {next(iter(names))!r}.")
    for name in sorted(present, key=lambda name: (wanted.index(normal(name)), name)):
        if text := _as_text(name, fields.pop(name)):
            return text
    return ""


def _as_text(name: str, value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    if isinstance(value, dict | list | bool):
        raise LoadError(f"{name!r} must be text, not {str(value)[:40]}.")
    if isinstance(value, float) and (value.is_integer() or value != value):
        value = int(value) if value == value else None  # as a data frame writes 7, and no value
    return "" if value is None else str(value)
