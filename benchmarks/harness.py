"""What every benchmark needs: data sets, timing and a table."""

import argparse
import gzip
import json
import lzma
import platform
import random
import re
import time
from dataclasses import dataclass
from pathlib import Path

from hybrid_rag import Document, HybridIndex
from hybrid_rag.evaluation import Judgments, evaluate, read_beir, read_corpus
from hybrid_rag.threads import usable_cores
from vector_cache import CachedEmbedder


@dataclass
class DataSet:
    name: str
    documents: list[Document]
    judgments: Judgments

    @classmethod
    def read(cls, folder, queries=None):
        """A BEIR-layout folder, with a seeded sample of its test queries if it has more."""
        judged = read_beir(folder)
        ids = sorted(judged.queries)
        ids = random.Random(0).sample(ids, queries) if queries and queries < len(ids) else ids
        sample = Judgments({i: judged.queries[i] for i in ids}, {i: judged.qrels[i] for i in ids})
        return cls(Path(folder).name, list(read_corpus(folder)), sample)

    @property
    def queries(self):
        return list(self.judgments.queries.values())

    def index(self, embedder):
        index = HybridIndex(embedder=embedder)
        index.add(self.documents)
        return index

    def ndcg(self, **searches):
        """nDCG@10 of each function from a query's text to ids or hits."""
        report = evaluate({name: Search(f) for name, f in searches.items()}, self.judgments)
        return {name: report[name]["ndcg"] for name in searches}


class TimingCorpus:
    """A folder's corpus.jsonl and queries.jsonl, plain or compressed. It needs no judgments."""

    def __init__(self, folder):
        def read(name):
            [file] = Path(folder).glob(f"{name}.jsonl*")
            opener = {".gz": gzip.open, ".xz": lzma.open}.get(file.suffix, open)
            with opener(file, "rt", encoding="utf-8") as lines:
                return [{"title": "", "metadata": {}} | json.loads(line) for line in lines]

        self.records, self.queries = read("corpus"), [query["text"] for query in read("queries")]
        random.Random(0).shuffle(self.queries)

    def vectors(self, size):
        """The default model's, but of the titles alone, which cost a twentieth of the texts."""
        titles = [record["title"] or record["text"][:40] for record in self.records[:size]]
        return CachedEmbedder().embed_documents(titles)


@dataclass
class Search:
    function: object

    def search(self, query, k):
        return list(self.function(query))[:k]


def parser(description, queries=None):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folders", nargs="+", type=Path, help="data sets in the BEIR layout")
    parser.add_argument("--queries", type=int, default=queries, help="sample this many a set")
    return parser


def race(rounds, **contenders):
    """Each function's median time in seconds, after a warm-up. They take turns, to share noise."""
    times = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, work in contenders.items():
            time.sleep(0.3)  # torch's threads spin for a while after their work
            started = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - started)
    return {name: sorted(seconds[1:])[rounds // 2] for name, seconds in times.items()}


def machine():
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    name = re.search(r"model name\s*: (.*)", text)
    return f"{name[1] if name else platform.processor()}, {usable_cores()} cores"


def print_table(rows, digits=3):
    """A Markdown table from {row: {column: value}}."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    for name, row in rows.items():
        cells = (row.get(column, "") for column in columns)
        lines.append(
            [name, *(f"{c:.{digits}f}" if isinstance(c, float) else str(c) for c in cells)]
        )
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)


def with_mean(rows):
    first = next(iter(rows.values()))
    numeric = [column for column, value in first.items() if isinstance(value, float)]
    return rows | {"mean": {c: sum(row[c] for row in rows.values()) / len(rows) for c in numeric}}
