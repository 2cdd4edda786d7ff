"""Threads and processes that read and write one index, each checking what it sees."""

import multiprocessing
import random
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

from hybrid_rag import Document, HybridIndex
from tests.stores.embedded.trials import WORDS, HashEmbedder, keywords

CHUNKS = 4


def work(index, tenant, seconds, pause, tenants):
    """Each tenant alone writes its documents: a few loose ones, and a file of `CHUNKS` chunks."""
    rng, done, own = random.Random(tenant), Counter(), {}

    def document(id, **metadata):
        text = " ".join(["qzz", *rng.choices(WORDS, k=9)])
        return Document(text, id=f"{tenant}/{id}", metadata={"tenant": tenant, **metadata})

    def add():
        documents = [document(rng.randrange(200)) for _ in range(5)]
        index.add(documents)
        own.update({d.id: d for d in documents})

    def delete():
        names = rng.sample(sorted(own), min(len(own), 3))
        assert index.delete(names) == len([own.pop(id) for id in names])

    def replace():
        version = done["replace"]
        index.replace(
            f"file{tenant}", [document(f"{version}.{i}", v=version) for i in range(CHUNKS)]
        )

    def read_own():
        assert index.get(list(own)) == list(own.values())
        assert index.count({"tenant": tenant, "v": {"$exists": False}}) == len(own)

    def search():
        other, mode = rng.randrange(tenants), rng.choice(["hybrid", "bm25", "dense"])
        hits = index.search(f"qzz {rng.choice(WORDS)}", filter={"tenant": other}, mode=mode)
        assert all(h.metadata["tenant"] == other and h.id.startswith(f"{other}/") for h in hits)

    def see_one_version():
        mode, wanted = rng.choice(["bm25", "dense"]), rng.randrange(tenants)
        hits = index.search("qzz", filter={"$source": f"file{wanted}"}, mode=mode)
        versions = Counter(hit.metadata["v"] for hit in hits)
        assert list(versions.values()) in ([], [CHUNKS]), (mode, versions)
        assert hits or wanted != tenant or not done["replace"], mode

    calls = [add, delete, replace, read_own, search, see_one_version, index.compact]
    end = time.monotonic() + seconds
    while time.monotonic() < end or done.total() < 20:
        [call] = rng.choices(calls, [15, 5, 10, 10, 40, 20, 0.3])
        call()
        done[call.__name__] += 1
        time.sleep(pause)
    return done, own


def in_threads(index, names, *arguments):
    with ThreadPoolExecutor(len(names)) as pool:
        return list(pool.map(lambda tenant: work(index, tenant, *arguments), names))


def stress(folder, seconds, *, threads=8, processes=4, pause=0.0, **options):
    """`threads` threads here, and one in each of `processes` others. Counts the calls made."""
    tenants, context = threads + processes, multiprocessing.get_context("spawn")
    with (
        HybridIndex(folder, embedder=HashEmbedder(), **keywords(options)) as index,
        ProcessPoolExecutor(max(processes, 1), context) as pool,
    ):
        arguments = seconds, pause, tenants
        others = [pool.submit(work, index, t, *arguments) for t in range(threads, tenants)]
        results = in_threads(index, range(threads), *arguments)
        results += [other.result() for other in others]
        loose = {d.id: d for d in index.documents({"v": {"$exists": False}})}
        assert loose == {id: d for _, own in results for id, d in own.items()}
    return sum((done for done, _ in results), Counter())
