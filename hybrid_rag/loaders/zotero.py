"""Zotero's own database, read from a copy: Zotero keeps it locked while it runs."""

import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hybrid_rag.documents import Document
from hybrid_rag.loaders.papers import paper, person
from hybrid_rag.loaders.problems import LoadError
from hybrid_rag.loaders.source import Entry, Source

_JOURNALS = ("-wal", "-journal")  # without them, a copy may be stale or half written
_ITEMS = """SELECT itemID, key, typeName FROM items JOIN itemTypes USING (itemTypeID)
    WHERE typeName NOT IN ('attachment', 'note', 'annotation')
    AND itemID NOT IN (SELECT itemID FROM deletedItems UNION SELECT itemID FROM feedItems)
    ORDER BY itemID"""
# Some types have their own name for a common field: a case's title is its caseName.
_FIELDS = """SELECT itemID, fieldName, CAST(value AS TEXT)
    FROM itemData AS data JOIN items USING (itemID) JOIN itemDataValues USING (valueID)
    LEFT JOIN baseFieldMappings AS base
        ON base.itemTypeID = items.itemTypeID AND base.fieldID = data.fieldID
    JOIN fields ON fields.fieldID = coalesce(base.baseFieldID, data.fieldID)"""
_CREATORS = """SELECT itemID, coalesce(lastName, ''), coalesce(firstName, ''), primaryField
    FROM itemCreators JOIN creators USING (creatorID) JOIN items USING (itemID)
    LEFT JOIN itemTypeCreatorTypes USING (itemTypeID, creatorTypeID) ORDER BY orderIndex"""
_TAGS = "SELECT itemID, name FROM itemTags JOIN tags USING (tagID) ORDER BY name"
_COLLECTIONS = """SELECT itemID, collectionName
    FROM collectionItems JOIN collections USING (collectionID)
    WHERE collectionID NOT IN (SELECT collectionID FROM deletedCollections) ORDER BY 2"""


def read(source: Source) -> Iterator[Entry]:
    with TemporaryDirectory() as folder:
        _copy(source, copy := Path(folder, "zotero.sqlite"))
        try:
            with closing(sqlite3.connect(copy)) as database:
                # Collections have had a trash since Zotero 7.
                database.execute("CREATE TABLE IF NOT EXISTS deletedCollections (collectionID)")
                items = database.execute(_ITEMS).fetchall()
                parts = [_by_item(database, q) for q in (_FIELDS, _CREATORS, _TAGS, _COLLECTIONS)]
        except sqlite3.Error as error:
            raise LoadError(f"not a readable database of Zotero 5 or later ({error}).") from None
    for item, key, kind in items:
        yield f"item {key}", partial(_paper, key, kind, *(part[item] for part in parts))


def _copy(source: Source, copy: Path, attempts: int = 3) -> None:
    files = [Path(f"{source.path}{suffix}") for suffix in ("", *_JOURNALS)]
    for _ in range(attempts):
        before = list(map(_stamp, files))
        with source.open() as original, copy.open("wb") as target:
            shutil.copyfileobj(original, target)
        for suffix in _JOURNALS:
            Path(f"{copy}{suffix}").unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{source.path}{suffix}", f"{copy}{suffix}")
        if before == list(map(_stamp, files)):
            return
    raise LoadError("Zotero is writing to it. Try again when Zotero has finished syncing.")


def _stamp(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_size


def _by_item(database: sqlite3.Connection, query: str) -> dict[int, list[Any]]:
    grouped = defaultdict(list)
    for item, *values in database.execute(query):
        grouped[item].append(values)
    return grouped


def _paper(
    key: str, kind: str, data: list[Any], creators: list[Any], tags: list[Any], folders: list[Any]
) -> Document:
    fields = defaultdict(str, data)
    authors = [creator for creator in creators if creator[2]] or creators  # else editors and such
    return paper(
        id=key,
        title=fields["title"],
        abstract=fields["abstractNote"],
        authors=[person(family, given) for family, given, _ in authors],
        date=fields["date"],
        tags=[name for (name,) in tags],
        collections=[name for (name,) in folders],
        doi=fields["DOI"],
        url=fields["url"],
        publication=fields["publicationTitle"],
        kind=kind,
    )
