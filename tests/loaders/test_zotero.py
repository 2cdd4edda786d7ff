import sqlite3
from contextlib import closing

import pytest

from hybrid_rag.loaders import load

TABLES = {
    "itemTypes(itemTypeID, typeName)": list(
        enumerate(["book", "case", "note", "attachment", "annotation"])
    ),
    "items(itemID, itemTypeID, key)": [
        *((n, n, f"K{n}") for n in range(5)),
        (5, 0, "TRASHED"),
        (6, 0, "FEED"),
    ],
    "deletedItems(itemID)": [(5,)],
    "feedItems(itemID)": [(6,)],
    "fields(fieldID, fieldName)": list(enumerate(["title", "abstractNote", "date", "caseName"])),
    "baseFieldMappings(itemTypeID, baseFieldID, fieldID)": [(1, 0, 3)],
    "itemDataValues(valueID, value)": list(enumerate([1984, "摘要", "2020-00-00 2020", "A v. B"])),
    "itemData(itemID, fieldID, valueID)": [(0, 0, 0), (0, 1, 1), (0, 2, 2), (1, 3, 3)],
    "creators(creatorID, firstName, lastName)": [
        (0, "A.", "Second"),
        (1, "", "First"),
        (2, "", "Ed"),
    ],
    "itemCreators(itemID, creatorID, creatorTypeID, orderIndex)": [
        (0, 0, 1, 2),
        (0, 1, 1, 1),
        (0, 2, 2, 0),
    ],
    "itemTypeCreatorTypes(itemTypeID, creatorTypeID, primaryField)": [(0, 1, 1), (0, 2, 0)],
    "tags(tagID, name)": [(0, "novel")],
    "itemTags(itemID, tagID)": [(0, 0)],
    "collections(collectionID, collectionName)": [(0, "Shelf")],
    "collectionItems(collectionID, itemID)": [(0, 0)],
}


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_library_that_zotero_holds_open_is_read_and_left_alone(tmp_path, journal):
    with closing(sqlite3.connect(tmp_path / "zotero.sqlite")) as zotero:
        zotero.execute("PRAGMA locking_mode = EXCLUSIVE")
        zotero.execute(f"PRAGMA journal_mode = {journal}")
        for table, rows in TABLES.items():
            zotero.execute(f"CREATE TABLE {table}")
            zotero.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)
        zotero.commit()
        zotero.execute("DELETE FROM items")  # not committed
        before = {file: file.read_bytes() for file in tmp_path.iterdir()}
        book, case = load(tmp_path / "zotero.sqlite")
        assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    assert (book.id, book.title, book.text, case.title) == ("K0", "1984", "摘要", "A v. B")
    assert book.metadata == {
        "authors": ["First", "Second, A."],
        "year": 2020,
        "tags": ["novel"],
        "collections": ["Shelf"],
        "type": "book",
    }
