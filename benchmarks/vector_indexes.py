"""Memory, recall and latency of each vector index, and of the default one under filters."""

import tempfile
import time
import zipfile
from functools import partial
from pathlib import Path

import numpy as np

from harness import TimingCorpus, machine, parser, print_table
from hybrid_rag import Document, HybridIndex, VectorIndex
from search import latencies
from vector_cache import CachedEmbedder

CHOICES = {
    "default": VectorIndex(),
    "exact": VectorIndex("exact"),
    "exact, scalar": VectorIndex("exact", "scalar"),
    "exact, binary": VectorIndex("exact", "binary"),
    "hnsw": VectorIndex("hnsw"),
    "hnsw, product": VectorIndex("hnsw", "product"),
    "hnsw, binary": VectorIndex("hnsw", "binary"),
}
SHARES = (0.5, 0.1, 0.01, 0.0001)


def recall(search, queries, vectors):
    """Against numpy. A hit that ties with the true tenth counts."""
    wanted = min(10, len(vectors))
    tenths = np.partition(queries @ vectors.T, -wanted)[:, -wanted] - 1e-5
    hits = map(search, queries)
    return (
        np.mean([sum(h.score >= t for h in f) for f, t in zip(hits, tenths, strict=True)]) / wanted
    )


def dense(index, filter, vector):
    return index.search("", vector=vector, mode="dense", filter=filter)


def scanned_megabytes(folder, choice):
    """What a search walks through, and so what should stay in memory."""
    walked = "quantized.data" if choice.compression else "matrix.dat"
    members = zipfile.ZipFile(folder / "cache/vectors.zip").infolist()
    return (
        sum(m.file_size for m in members if m.filename.endswith((walked, "compressed.bin"))) / 1e6
    )


def measure(corpus, size, folder):
    vectors, texts = corpus.vectors(size), corpus.queries[:300]
    queries, rows, filtered = CachedEmbedder().embed_queries(texts), {}, {}
    with HybridIndex(folder, vector_index=CHOICES["exact"]) as index:
        records = enumerate(corpus.records[:size])
        documents = [Document(r["text"], title=r["title"], metadata={"n": n}) for n, r in records]
        index.add(documents, vectors=vectors)
    for name, choice in CHOICES.items():
        with HybridIndex(folder, vector_index=choice) as index:
            started = time.perf_counter()
            index.refresh()
            search = partial(dense, index, None)
            rows[name] = {
                "Build, s": f"{time.perf_counter() - started:.0f}",
                "Memory, MB": f"{scanned_megabytes(folder, choice):.0f}",
                "Recall@10": recall(search, queries, vectors),
                "Dense search, ms": f"{np.median(latencies(search, queries)):.1f}",
            }
            for share in (1, *SHARES) if name == "default" else ():
                kept = int(share * len(vectors))
                filter = {"n": {"$lt": kept}} if share < 1 else None
                found = recall(partial(dense, index, filter), queries, vectors[:kept])
                took = np.median(latencies(partial(index.search, filter=filter), texts))
                filtered[f"{share:.2%} kept"] = {"Recall@10": found, "Hybrid, ms": f"{took:.1f}"}
    print_table(rows)
    print_table(filtered)


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--size", type=int, default=100_000)
    options = command.parse_args()
    print(machine(), end="\n\n")
    with tempfile.TemporaryDirectory() as work:
        measure(TimingCorpus(options.folders[0]), options.size, Path(work))
