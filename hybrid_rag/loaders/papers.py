"""The one shape that a reference takes, whichever format it came in."""

import html
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from hybrid_rag.documents import Document
from hybrid_rag.loaders.records import with_keywords

_MARKUP = re.compile(r"</?(?:i|b|em|sub|sup|sc|span|p|jats:\w+)(?: +[\w-]+=\"[^\"<>]*\")*>")
_ENTITY = re.compile(r"&#?\w{2,8};")
_HAN = re.compile(r"[\u3400-\u9fff]+")


def paper(
    *,
    id: str | None,
    title: str,
    abstract: str,
    authors: Iterable[str],
    date: str,
    tags: Iterable[str],
    collections: Iterable[str] = (),
    doi: str,
    url: str,
    publication: str,
    kind: str,
) -> Document:
    """The abstract is the text. Authors and tags are searched with it; empty fields are omitted."""
    title, abstract, publication = _clean(title), _clean(abstract), _clean(publication)
    year = re.search(r"(?<!\d)[12]\d{3}", date)
    metadata: dict[str, Any] = {
        "authors": [name for name in map(_clean, authors) if name],
        "year": year and int(year[0]),
        "tags": _distinct(tags),
        "collections": _distinct(collections),
        "doi": re.sub(r"(?i)^(https?://(dx\.)?doi\.org/|doi: *)", "", doi.strip()),
        "url": url.strip(),
        "publication": publication,
        "type": kind.strip(),
    }
    keywords = [metadata["authors"], metadata["tags"], "" if title else publication]
    return Document(
        abstract,
        id=id or None,
        title=title,
        metadata={key: value for key, value in metadata.items() if value},
        index_text=with_keywords(abstract, keywords),
    )


def person(family: str, given: str = "") -> str:
    """The family name first. A Chinese name is written as one word, as it is searched for."""
    family, given = family.strip(), given.strip()
    return ("" if _HAN.fullmatch(family + given) else ", ").join(filter(None, [family, given]))


def written_person(name: str) -> str:
    """`person`, for a name that is written "Family, Given" already."""
    family, _, given = name.partition(",")
    return person(family, given)


def _clean(text: str) -> str:
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _MARKUP.sub("", text))
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(_clean, names))))
