"""The time of each public call other than a plain search, on a small corpus and a large one.

A folder's documents are repeated up to each size. Vectors are random, and searched exactly, so no
model is timed. Each call runs once, after a warm-up on 100 documents. Commands include start-up.
"""

import argparse
import csv
import json
import sqlite3
import subprocess
import sys
import tempfile
import zlib
from contextlib import closing
from functools import partial
from itertools import cycle
from pathlib import Path
from time import perf_counter

import numpy as np

from harness import TimingCorpus, machine, print_table
from hybrid_rag import Document, HybridIndex, VectorIndex, chunk, evaluate, tune
from hybrid_rag.loaders import load

QUERIES = 100
DIMENSIONS = 384
ZOTERO = """
    itemTypes(itemTypeID, typeName); items(itemID INTEGER PRIMARY KEY, itemTypeID, key);
    fields(fieldID, fieldName); itemData(itemID, fieldID, valueID);
    itemDataValues(valueID INTEGER PRIMARY KEY, value); deletedItems(itemID); feedItems(itemID);
    baseFieldMappings(itemTypeID, baseFieldID, fieldID); creators(creatorID, firstName, lastName);
    itemCreators(itemID, creatorID, creatorTypeID, orderIndex); tags(tagID, name);
    itemTypeCreatorTypes(itemTypeID, creatorTypeID, primaryField); itemTags(itemID, tagID);
    collections(collectionID, collectionName); collectionItems(collectionID, itemID)"""


class RandomEmbedder:
    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        return np.random.default_rng(zlib.crc32(text.encode())).standard_normal(DIMENSIONS)


def index_calls(documents, judgments, folder):
    size, query = len(documents), next(iter(judgments))
    index = HybridIndex(
        folder / "hybrid", embedder=RandomEmbedder(), vector_index=VectorIndex("exact")
    )
    index.add(documents, vectors=np.random.default_rng(0).standard_normal((size, DIMENSIONS)))
    ids, hits = [d.id for d in documents], index.search(query, 100)
    yield "`get`, 100 ids", lambda: index.get(ids[:: size // 100])
    yield "`count`", index.count
    yield "`count`, first filter on a key", lambda: index.count({"year": {"$gte": 2020}})
    yield "`count`, another filter on it", lambda: index.count({"year": {"$gte": 2010}})
    yield "Iteration", lambda: list(index)
    yield "`explain`", lambda: index.explain(query, ids[-1])
    yield "`snippets`, 100 hits", hits.snippets
    yield "Text table, 100 hits", lambda: hits.table(limit=None).text()
    yield "HTML table, 100 hits", lambda: hits.table(limit=None).html()
    yield "`to_pandas`, 100 hits", hits.to_pandas
    yield f"`evaluate`, {QUERIES} queries", lambda: str(evaluate(index, judgments))
    yield f"`tune`, {QUERIES} queries", lambda: tune(index, judgments)
    yield "`delete`, 10 ids", lambda: index.delete(ids[-10:])
    yield "`delete`, a source of 10", lambda: index.delete(source=documents[0].source)
    yield "`delete`, a filter that 4% pass", lambda: index.delete(filter={"year": 2020})
    index.close()


def text_calls(documents, query):
    tenth = documents[: len(documents) // 10]
    book = "\n\n".join(f"## {d.title}\n\n{d.text}" for d in tenth)
    yield "`chunk`, a tenth of the documents", lambda: chunk(tenth, 300)
    yield "`chunk`, those as one document", lambda: chunk(book, 300)
    with HybridIndex(embedder=None) as index:
        index.add([book])
        yield "`snippets`, that document", index.search(query).snippets


def loader_calls(documents, folder):
    rows = [{"id": d.id, "title": d.title, "text": d.text, **d.metadata} for d in documents]
    with (folder / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    write_zotero(folder / "zotero.sqlite", documents)
    (folder / "notes").mkdir()
    tenth = documents[: len(documents) // 10]  # for the slowest formats
    braceless = str.maketrans("", "", "{}\\@")  # a stray one would end the entry
    files = {
        "a.jsonl": "\n".join(json.dumps(row, ensure_ascii=False) for row in rows),
        "a.json": json.dumps(rows),
        "csl.json": json.dumps(
            [
                {"id": d.id, "title": d.title, "abstract": d.text, "author": [{"family": "Li"}]}
                for d in documents
            ]
        ),
        "a.bib": "".join(
            f"@article{{k{d.id}, author={{Li, Na and Berg, A.}}, year=2020,\n"
            f"title={{{{{d.title.translate(braceless)}}}}},\n"
            f"abstract={{{d.text.translate(braceless)}}}}}\n"
            for d in tenth
        ),
        "a.ris": "".join(
            f"TY  - JOUR\nID  - {d.id}\nAU  - Li, Na\nTI  - {d.title}\nAB  - {d.text}\nER  - \n"
            for d in documents
        ),
        **{
            f"notes/{d.id}.md": f"---\nyear: 2020\ntags: [a, b]\n---\n# {d.title}\n\n{d.text}"
            for d in tenth
        },
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    formats = {"JSON Lines": "a.jsonl", "JSON": "a.json", "CSV": "a.csv", "CSL": "csl.json"}
    formats |= {"RIS": "a.ris", "Zotero": "zotero.sqlite"}
    formats |= {"a tenth as BibTeX": "a.bib", "a tenth as Markdown files": "notes"}
    for kind, name in formats.items():
        yield f"`load`, {kind}", partial(list, load(folder / name))


def write_zotero(path, documents):
    values = [value for d in documents for value in (d.title, d.text)]
    tables = {
        "itemTypes": [(0, "book")],
        "fields": [(0, "title"), (1, "abstractNote")],
        "items": [(n, 0, d.id) for n, d in enumerate(documents)],
        "itemData": [(n // 2, n % 2, n) for n in range(len(values))],
        "itemDataValues": list(enumerate(values)),
    }
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("".join(f"CREATE TABLE {table};" for table in ZOTERO.split(";")))
        for name, rows in tables.items():
            database.executemany(
                f"INSERT INTO {name} VALUES ({','.join('?' * len(rows[0]))})", rows
            )


def command_calls(judgments, folder):
    """On the JSON Lines file that `loader_calls` wrote, for keywords alone."""

    def command(*arguments):
        line = [sys.executable, "-m", "hybrid_rag", *arguments, "--index", "keywords"]
        return partial(subprocess.run, line, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    (folder / "judged.json").write_text(json.dumps(judgments))
    yield "`hybrid-rag index`", command("index", "a.jsonl", "--embedder", "none")
    yield "`hybrid-rag index`, nothing new", command("index", "a.jsonl")
    yield "`hybrid-rag search`", command("search", next(iter(judgments)))
    yield "`hybrid-rag info`", command("info")
    yield f"`hybrid-rag eval`, {QUERIES} queries", command("eval", "judged.json")
    yield "`hybrid-rag remove`", command("remove", "a.jsonl")


def calls(records, size, folder):
    """Each call's name and function. Run them in turn: later ones use what earlier ones leave."""
    documents = [
        Document(
            " ".join(record["text"].split()),
            id=str(n),
            title=" ".join(record["title"].split()),
            metadata={"year": 2000 + n % 25, "added": f"2024-03-{1 + n % 28:02}"},
            source=f"file {n // 10}",
        )
        for n, record in zip(range(size), cycle(records))
    ]
    judgments = {d.title or d.text[:40]: d.id for d in documents[:QUERIES]}
    yield from index_calls(documents, judgments, folder)
    yield from text_calls(documents, next(iter(judgments)))
    yield from loader_calls(documents, folder)
    yield from command_calls(judgments, folder)


def milliseconds(records, size):
    with tempfile.TemporaryDirectory() as folder:
        for name, call in calls(records, size, Path(folder)):
            started = perf_counter()
            call()
            yield name, 1000 * (perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with corpus.jsonl and queries.jsonl")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 50_000], help="100 or more")
    arguments = parser.parse_args()
    records, table = TimingCorpus(arguments.folder).records[: max(arguments.sizes)], {}
    list(milliseconds(records, 100))
    for size in arguments.sizes:
        for name, ms in milliseconds(records, size):
            shown = f"{ms:,.0f}" if ms >= 10 else f"{ms:.2f}"
            table.setdefault(name, {})[f"{size:,} documents"] = shown
    print(f"Milliseconds on {arguments.folder.name}; {machine()}\n")
    print_table(table)


if __name__ == "__main__":
    main()
