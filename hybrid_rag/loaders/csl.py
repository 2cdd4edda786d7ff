"""A reference in CSL JSON, the citation format that Zotero and Pandoc share."""

import re
from typing import Any

from hybrid_rag.documents import Document
from hybrid_rag.loaders.papers import paper, person
from hybrid_rag.loaders.problems import LoadError
from hybrid_rag.loaders.records import TEXTS

_OWN_FIELDS = {"issued", "accessed", "container-title", "citation-key", "DOI"}


def is_reference(item: dict[str, Any]) -> bool:
    creators = item.get("author")
    named = isinstance(creators, list) and any(isinstance(each, dict) for each in creators)
    return (named or not _OWN_FIELDS.isdisjoint(item)) and item.keys().isdisjoint(TEXTS)


def document(item: Any) -> Document:
    if not isinstance(item, dict):
        raise LoadError(f"expected a CSL reference, not {str(item)[:40]!r}.")
    fields = {name.strip().lower(): value for name, value in item.items()}

    def text(*names: str) -> str:
        return next(filter(None, (_text(fields.get(name)) for name in names)), "")

    return paper(
        id=text("id", "citation-key"),
        title=text("title", "title-short"),
        abstract=text("abstract"),
        authors=map(_name, _listed(fields.get("author") or fields.get("editor"))),
        date=text("issued"),
        tags=re.split("[,;，；]", text("keyword", "keywords", "categories")),
        doi=text("doi"),
        url=text("url"),
        publication=text("container-title"),
        kind=text("type"),
    )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _text(value: Any) -> str:
    """Also for what some tools write in place of text: lists, numbers, and a date's parts."""
    if isinstance(value, dict):
        value = [value.get(form) for form in ("date-parts", "raw", "literal")]
    if isinstance(value, list):
        return "; ".join(filter(None, map(_text, value)))
    return "" if value is None else str(value)


def _name(name: Any) -> str:
    if not isinstance(name, dict):
        return _text(name)
    family, given = (
        " ".join(_text(name.get(part)) for part in parts)
        for parts in (("non-dropping-particle", "family"), ("given", "dropping-particle"))
    )
    return _text(name.get("literal") or name.get("name")) or person(family, given)
