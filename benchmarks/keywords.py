"""BM25 beside bm25s on numba: indexing, with analysis and for us a durable commit, and queries."""

import tempfile
import time
from functools import partial

from harness import TimingCorpus, machine, parser, print_table, race
from hybrid_rag import Document, HybridIndex, Request
from stacks import DEPTH, Expert, content


def build_ours(records, folder):
    with HybridIndex(folder, embedder=None) as index:
        index.add(Document(r["text"], id=r["_id"], title=r["title"]) for r in records)


def build_theirs(records):
    return Expert.keyword_index(list(map(content, records)))


def timed(work, *arguments):
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def row(ours, theirs):
    return {"hybrid_rag, ms": 1000 * ours, "bm25s, ms": 1000 * theirs, "Ratio": theirs / ours}


def each(search, queries):
    for query in queries:
        search(query)


def measure(name, corpus, folder):
    records, tokenize = corpus.records, Expert.tokenize
    build_ours(records[:20], None), build_theirs(records[:20])  # dictionaries load
    _, ours = timed(build_ours, records, folder)
    model, theirs = timed(build_theirs, records)
    rows = {f"{name}: index {len(records):,}": row(ours, theirs)}
    leg = HybridIndex(folder).bm25

    def search_ours(query):
        return leg.run([Request(query, depth=DEPTH)])

    def search_theirs(query):
        return model.retrieve(tokenize([query], return_ids=False), k=DEPTH, show_progress=False)

    by_length = sorted(corpus.queries[:1000], key=len)
    half = len(by_length) // 2
    for label, queries in (("short", by_length[:half]), ("long", by_length[half:])):
        seconds = race(
            5,
            ours=partial(each, search_ours, queries),
            theirs=partial(each, search_theirs, queries),
        )
        rows[f"{name}: a {label} query"] = row(*(s / len(queries) for s in seconds.values()))
    return rows


if __name__ == "__main__":
    print(machine(), end="\n\n")
    table = {}
    for data in parser(__doc__).parse_args().folders:
        with tempfile.TemporaryDirectory() as work:
            table |= measure(data.name, TimingCorpus(data), work)
    print_table(table, digits=2)
