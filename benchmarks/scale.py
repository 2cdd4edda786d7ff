"""Builds and serves ever more documents, each step in a process of its own.

Past the corpus's size, a document is the halves of two texts, with the sum of their vectors.
"""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress

import numpy as np
import psutil

from harness import TimingCorpus, machine, parser, print_table
from hybrid_rag import Document, HybridIndex
from search import latencies
from vector_cache import CachedEmbedder

BATCH = 50_000


def mixed(first, second):
    return first[: len(first) // 2] + second[len(second) // 2 :]


def build(data, folder, size):
    corpus = TimingCorpus(data)
    records, vectors = corpus.records, corpus.vectors(len(corpus.records))
    started = time.perf_counter()
    with HybridIndex(folder, embedder=None) as index:
        for start in range(0, size, BATCH):
            laps, own = np.divmod(np.arange(start, min(start + BATCH, size)), len(records))
            other = (own + laps) % len(records)
            documents = [
                Document(mixed(records[a]["text"], records[b]["text"]), title=records[a]["title"])
                for a, b in zip(own, other, strict=True)
            ]
            index.add(documents, vectors=vectors[own] + vectors[other])
    took, queries = time.perf_counter() - started, corpus.queries[:400]
    return {"Build, s": took}, queries, CachedEmbedder().embed_queries(queries)


def serve(folder, queries, vectors):
    started, index = time.perf_counter(), HybridIndex(folder)

    def search(i):
        return index.search(queries[i], vector=vectors[i])

    search(0)
    row = {"First result, s": time.perf_counter() - started}
    row["Search without the model, ms"] = float(np.median(latencies(search, range(len(queries)))))
    return row


def apart(work, *arguments):
    """The result, and the peak megabytes of all its processes: their own, and with mapped files."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        job, peak = pool.submit(work, *arguments), np.zeros(2)
        while wait([job], 0.1).not_done:
            with suppress(psutil.NoSuchProcess):
                sizes = [each.memory_info() for each in psutil.Process().children(recursive=True)]
                peak = np.maximum(peak, np.sum([(s.rss - s.shared, s.rss) for s in sizes], axis=0))
        return job.result(), "{:,.0f}; {:,.0f}".format(*peak / 2**20)


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    options, rows = command.parse_args(), {}
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as work:
            (built, *queries), building = apart(build, options.folders[0], work, size)
            served, serving = apart(serve, work, *queries)
        peaks = {"Peak in building, MB": building, "Peak in serving, MB": serving}
        rows[f"{size:,}"] = built | served | peaks
    print(machine(), end="\n\n")
    print_table(rows, digits=1)
