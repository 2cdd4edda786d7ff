"""How CPU time and memory grow with the corpus, a document's length, and the queries served.

python -m benchmarks.growth [corpus] [document] [queries]

Vectors are fake and searched exactly, so this measures the store. Each case has its own process.
"""

import multiprocessing
import random
import resource
import string
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import process_time

from hybrid_rag import Document, HybridIndex
from hybrid_rag.stores.vector_index import VectorIndex
from tests.stores.embedded.trials import HashEmbedder

rng = random.Random(0)
WORDS = ["".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(20_000)]
TEXTS = {  # about this many bytes, with no full stop or line break to cut at
    "words": lambda size: " ".join(rng.choices(WORDS, k=size // 7)),
    "letters, no spaces": lambda size: "".join(rng.choices(string.ascii_lowercase, k=size)),
    "Chinese, no spaces": lambda size: "".join(rng.choices("差旅报销需要发票资料库", k=size // 3)),
}


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def timed(work):
    started = process_time()
    work()
    return process_time() - started


def documents(start, end):
    return [
        Document(TEXTS["words"](280), id=str(i), metadata={"n": i % 1000})
        for i in range(start, end)
    ]


def opened(folder):
    return HybridIndex(folder, embedder=HashEmbedder(), vector_index=VectorIndex("exact"))


def warm_up():
    with opened(None) as index:
        for text in ("oak", "报销", "A sentence. " * 400):
            index.add([text])
        index.search("oak")


def corpus(folder, size):
    base = peak_mb()
    with opened(folder) as index:
        build = timed(lambda: [index.add(documents(i, i + 5000)) for i in range(0, size, 5000)])
        index.search(WORDS[0])
        one = timed(lambda: [index.add([d]) for d in documents(size, size + 500)]) / 500
    return f"add {build:.1f} s, +{peak_mb() - base:.0f} MB, one more add {one * 1000:.2f} ms"


def new_worker(folder):
    return f"open and first search {timed(lambda: opened(folder).search(WORDS[0])):.2f} s"


def document(folder, kind, size):
    base, text = peak_mb(), TEXTS[kind](size)
    with opened(folder) as index:
        took = timed(lambda: (index.add([text]), index.search(text[-20:])))
    return f"add and search {took:.1f} s, +{peak_mb() - base:.0f} MB"


def queries(folder, total):
    """Every query and every filter is new, so that each cache is pushed to its bound."""
    index, sizes = opened(folder), []
    index.add(documents(0, 1000))
    for i in range(total):
        wanted = {"n": {"$gte": i % 900, "$ne": -i}} if i % 10 == 0 else {"n": {"$ne": -i}}
        index.search(f"{rng.choice(WORDS)} {rng.choice(WORDS)}", 3, filter=wanted, candidates=10)
        if (i + 1) % (total // 5) == 0:
            sizes.append(f"{resident_mb():.1f}")
    return f"resident MB after each fifth: {', '.join(sizes)}"


def report(label, case, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), warm_up) as pool:
        print(f"{label}: {pool.submit(case, *arguments).result()}", flush=True)


def main():
    parts = sys.argv[1:] or ["corpus", "document", "queries"]
    with tempfile.TemporaryDirectory() as scratch:
        for size in (10_000, 100_000) if "corpus" in parts else ():
            report(f"{size:,} documents", corpus, f"{scratch}/{size}", size)
            report(f"{size:,} documents", new_worker, f"{scratch}/{size}")
        for kind in TEXTS if "document" in parts else ():
            for mb in (1, 10):
                report(f"{mb} MB, {kind}", document, f"{scratch}/{kind}{mb}", kind, mb * 10**6)
        if "queries" in parts:
            report("100,000 queries", queries, f"{scratch}/queries", 100_000)


if __name__ == "__main__":
    main()
