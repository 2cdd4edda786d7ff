"""Hybrid search from text to hits, beside three other stacks, each in a process of its own."""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from stacks import STACKS, Core

BUILDERS = {name: Core if issubclass(stack, Core) else stack for name, stack in STACKS.items()}


def seconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def latencies(search, queries, budget=8):
    """In milliseconds, for as many queries as fit in `budget` seconds, and at least 40."""
    found = []
    for query in queries:
        found.append(1000 * seconds(search, query))
        if len(found) >= 40 and sum(found) > 1000 * budget:
            break
    return found


def peak_megabytes():
    """Linux only: getrusage would count the parent's peak too."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def in_threads(search, queries):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(search, queries))


def in_tasks(search, queries):
    async def caller(share):
        for query in share:
            await search(query)

    async def everyone():
        await asyncio.gather(*(caller(queries[i::8]) for i in range(8)))

    asyncio.run(everyone())


def measure(name, folder, started):
    folder = Path(folder)
    queries, extra = json.loads((folder.parent / "queries.json").read_text())
    stack = STACKS[name](folder)
    assert len(stack.search(queries[0])) == 10
    row = {"First result, s": time.time() - started}
    latencies(stack.search, queries[:10], 0)
    times = latencies(stack.search, queries[10:400])
    row |= {"p50, ms": np.median(times), "p95, ms": np.percentile(times, 95)}
    some = queries[-256:]
    if stack.batch:
        row["Batch, queries/s"] = len(some) / seconds(stack.batch, some)
    if stack.asearch:
        row["8 threads, queries/s"] = len(some) / seconds(in_threads, stack.search, some)
        row["8 tasks, queries/s"] = len(some) / seconds(in_tasks, stack.asearch, some)
    row["Peak memory, MB"] = peak_megabytes()

    def add_and_search(number):
        stack.add(extra | {"_id": f"{name} {number}"}, np.load(folder.parent / "vector.npy"))
        stack.search(extra["title"])

    repeats = 9 if isinstance(stack, Core) else 1
    row["Add and search, ms"] = 1000 * np.median(
        [seconds(add_and_search, n) for n in range(repeats)]
    )
    print(json.dumps({column: float(value) for column, value in row.items()}))


def compare(corpus, size, names, work):
    from harness import print_table

    records, vectors = corpus.records[:size], corpus.vectors(size)
    (work / "queries.json").write_text(json.dumps([corpus.queries, records[0]]))
    np.save(work / "vector.npy", vectors[0])
    rows = {}
    for name in names:
        folder = work / BUILDERS[name].__name__
        if not folder.exists():
            folder.mkdir()
            BUILDERS[name].build(folder, records, vectors)
        code = f"import search; search.measure({name!r}, {str(folder)!r}, {time.time()})"
        output = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)
        rows[name] = json.loads(output.splitlines()[-1])
    if (folder := work / Core.__name__ / "index").exists():
        command = [sys.executable, "-m", "hybrid_rag", "search", corpus.queries[0], "-i", folder]
        rows["Our command line"] = {"First result, s": seconds(subprocess.check_output, command)}
    print(f"{len(records):,} documents\n")
    print_table(rows, digits=1)


if __name__ == "__main__":
    from harness import TimingCorpus, machine

    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("folder", type=Path, help="corpus.jsonl and queries.jsonl, with titles")
    command.add_argument("--sizes", type=int, nargs="+", default=[5000, 100_000])
    command.add_argument("--stacks", nargs="+", choices=STACKS, default=list(STACKS))
    options = command.parse_args()
    print(machine(), end="\n\n")
    corpus = TimingCorpus(options.folder)
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as work:
            compare(corpus, size, options.stacks, Path(work))
