"""The Qdrant store against the embedded one: quality, bytes per document, and client memory.

Run it with PYTHONPATH=. from the repository's root, since Edge is reached through the tests'
stand-in for the REST API.
"""

import multiprocessing
import re
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

import numpy as np

from harness import DataSet, machine, parser, print_table
from hybrid_rag import Document, HybridIndex
from hybrid_rag.evaluation import read_corpus
from hybrid_rag.stores.qdrant import searches
from tests.stores.qdrant.backends import opener
from tests.stores.qdrant.stand_in import StandIn
from vector_cache import CachedEmbedder

EAGER = {"indexing_threshold": 1, "default_segment_number": 1}
PARTS = {
    "vector_storage-dense": "dense vectors",
    "vector_index-dense": "HNSW graph",
    "vector_storage-hybrid_rag_bm25": "sparse vectors",
    "vector_index-hybrid_rag_bm25": "sparse index",
    "payload_storage": "payload",
    "payload_index": "payload indexes",
}


def one_upload(index, data, optimize):
    index.add(data.documents)


def ten_short_first(index, data, optimize):
    short = index.add([Document(str(i)) for i in range(10)])
    index.add(data.documents)
    index.delete(short)


def half_replaced(index, data, optimize):
    """The old texts are the queries: of the wrong length, and with just the terms that matter."""
    index.add(data.documents[::2])
    later = data.documents[1::2]
    old = [Document(text, id=d.id) for d, text in zip(later, cycle(data.queries))]
    noise = np.random.default_rng(0).normal(size=(len(old), index.info()["dimensions"]))
    index.add(old, vectors=noise)
    optimize()  # only a built segment keeps the old versions of its points
    index.add(later)


SCENARIOS = {each.__name__: each for each in (one_upload, ten_short_first, half_replaced)}


@contextmanager
def empty_index(backend, embedder):
    """With a function that does the server's background work."""
    if backend == "edge":
        with StandIn() as server:
            index = server.connect(embedder=embedder, optimizers_config=EAGER)
            yield index, server.collections["c"].shard.optimize
    else:
        with opener(backend, None) as make:
            yield make(embedder=embedder), lambda: None


def ndcg(index, data):
    found = {
        mode: dict(zip(data.queries, index.search_batch(data.queries, mode=mode), strict=True))
        for mode in ("hybrid", "bm25")
    }
    return data.ndcg(**{mode: hits.get for mode, hits in found.items()})


def quality(folder, arguments):
    data, embedder = DataSet.read(folder, arguments.queries), CachedEmbedder()
    rows = {"embedded": ndcg(data.index(embedder), data)}
    for name in arguments.scenarios:
        with empty_index(arguments.backend, embedder) as (index, optimize):
            SCENARIOS[name](index, data, optimize)
            rows[name] = ndcg(index, data)
            if name == "half_replaced" and arguments.backend != "local":
                with patch.object(searches, "LIVE_IDF_POINTS", 0):
                    rows["the same, with a large collection's IDF"] = ndcg(index, data)
                    optimize()
                    rows["and then optimized"] = ndcg(index, data)
    print(f"{data.name}: nDCG@10 of {len(data.queries)} queries on {arguments.backend}")
    print_table(rows, 4)


def elsewhere(function, *arguments):
    """In a new process, so that its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def size(folder, _):
    """Each document is given a source, a keyword and a number, as most real ones have."""
    documents = [
        replace(d, source=f"file {i // 10}", metadata={"tenant": f"t{i % 50}", "year": i % 30})
        for i, d in enumerate(read_corpus(folder))
    ]
    with StandIn() as server:
        index = server.connect(embedder=CachedEmbedder(), optimizers_config=EAGER)
        windows = sum(map(len, index.get_vectors(index.add(documents)).values()))
        collection, started = server.collections.pop("c"), time.process_time()
        collection.shard.optimize()
        seconds = time.process_time() - started
        collection.shard.close()
        total = Counter(text=sum(len(d.content.encode()) for d in documents))
        for file in filter(Path.is_file, collection.folder.rglob("*")):
            part = next((PARTS[name] for name in file.parts if name in PARTS), "other")
            total.update(dict.fromkeys([part, "disk in all"], file.stat().st_blocks * 512))
    row = {name: round(amount / len(documents)) for name, amount in total.items()}
    row |= {"windows": windows / len(documents), "optimizer CPU ms": 1e3 * seconds / len(documents)}
    print(f"{folder.name}: bytes per document on Edge, over {len(documents):,} documents")
    print_table({name: {folder.name: value} for name, value in row.items()}, 2)


class Noise:
    """An embedder that costs nothing."""

    def embed_documents(self, texts):
        return np.random.default_rng(0).normal(size=(len(texts), 384))

    def embed_query(self, text):
        return np.ones(384)


def upload_from(folder, url, count):
    texts = enumerate(islice(cycle([d.content for d in islice(read_corpus(folder), 500)]), count))
    index = HybridIndex.from_qdrant(url, f"c{count}", embedder=Noise())
    index.add(["warm up, 预热"])
    started = time.process_time()
    index.add(Document(f"{text} {i}", id=str(i)) for i, text in texts)
    milliseconds = 1e3 * (time.process_time() - started) / count
    return {"peak MB": peak_bytes() / 1e6, "client CPU ms a document": milliseconds}


def upload(folder, _):
    with StandIn() as server:
        rows = {f"{n:,}": elsewhere(upload_from, folder, server.url, n) for n in (1_000, 10_000)}
    print(f"{folder.name}: the uploading process, without a model")
    print_table(rows, 1)


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (quality, size, upload)}
    options = parser(__doc__)
    options.add_argument("--measure", choices=measures, default="quality")
    options.add_argument("--backend", choices=["edge", "local", "server"], default="edge")
    options.add_argument("--scenarios", choices=SCENARIOS, nargs="+", default=SCENARIOS)
    arguments = options.parse_args()
    print(machine())
    for folder in arguments.folders:
        measures[arguments.measure](folder, arguments)
