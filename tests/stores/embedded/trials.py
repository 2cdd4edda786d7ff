"""Seeded trials that kill a writer or damage a folder, and then compare with a plain model."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
import zlib
from functools import cache
from itertools import count, islice
from pathlib import Path

import numpy as np
from pytest import approx

from hybrid_rag import Document, HybridIndex
from hybrid_rag.errors import StorageError
from hybrid_rag.stores.vector_index import VectorIndex
from tests.oracle import bm25

ROOT = Path(__file__).parents[3]
WORDS = [f"q{a}{b}" for a in "bcdfghj" for b in "kmpvxz"]  # the analyzer leaves these as they are


class HashEmbedder:
    """A fixed random unit vector for each text, at almost no cost."""

    def __init__(self, seed=0):
        self.seed, self.model_name = seed, f"hash-{seed}"

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        vector = np.random.default_rng([self.seed, zlib.crc32(text.encode())]).standard_normal(16)
        return vector / np.linalg.norm(vector)


def keywords(options):
    """`HybridIndex`'s arguments from JSON, in which a vector index is its kind or its fields."""
    options = dict(options)
    if given := options.get("vector_index"):
        fields = given if isinstance(given, dict) else {"kind": given}
        options["vector_index"] = VectorIndex(**fields)
    return options


def document(rng, id, source=None):
    text = " ".join(rng.choices(WORDS, k=rng.randint(3, 30)))
    source = source or f"s{rng.randrange(8)}"
    return Document(text, id=id, source=source, metadata={"tenant": rng.randrange(3)})


def assert_agrees(index, model, embedder, query="qbk qcm qdp"):
    """The index holds just the model's documents, and each leg scores them as on paper."""
    assert {d.id: d for d in index} == model
    assert len(index) == len(model)
    hits = index.search(query, len(model) + 1, mode="bm25")
    assert {hit.id: hit.score for hit in hits} == approx(bm25(list(model.values()), query))
    cosines = {
        id: embedder.embed_query(d.text) @ embedder.embed_query(query) for id, d in model.items()
    }
    hits = index.search(query, len(model) + 1, mode="dense")
    assert {hit.id: hit.score for hit in hits} == approx(cosines, abs=1e-5)


def steps(seed, size):
    """An endless history of writes, each a single commit: a method's name and its arguments."""
    rng = random.Random(seed)
    yield "add", [[document(rng, f"d{i}") for i in range(min(size, 100))]]
    while True:
        names = [f"d{rng.randrange(size)}" for _ in range(rng.choice([1, 3, 40]))]
        source = f"s{rng.randrange(8)}"
        yield rng.choices(
            [
                ("add", [[document(rng, id) for id in names]]),
                ("replace", [source, [document(rng, id, source) for id in names]]),
                ("delete", [names]),
                ("compact", []),
                ("reembed", [HashEmbedder(rng.randrange(1, 99))]),
            ],
            [10, 3, 3, 2, 1],
        )[0]


def after(history):
    """The documents and the embedder that these steps leave."""
    model, embedder = {}, HashEmbedder()
    for method, arguments in history:
        if method == "reembed":
            [embedder] = arguments
        elif method == "delete":
            model = {id: d for id, d in model.items() if id not in arguments[0]}
        elif method != "compact":
            if method == "replace":
                model = {id: d for id, d in model.items() if d.source != arguments[0]}
            model |= {d.id: d for d in arguments[-1]}
    return model, embedder


def write_until_killed(folder, seed, size, options):
    os.write(1, f"{os.getpid()}\n".encode())
    index = HybridIndex(folder, embedder=HashEmbedder(), **keywords(options))
    for method, arguments in steps(seed, size):
        getattr(index, method)(*arguments)
        with Path(f"{folder}.acknowledged").open("ab", buffering=0) as log:
            log.write(b".")


def serve_writers():
    """Forks a writer for each line of input, so that a trial does not pay for the imports."""
    with HybridIndex(embedder=None) as index:
        for method, arguments in islice(steps(0, 50), 12):
            if method != "reembed":
                getattr(index, method)(*arguments)
    for line in sys.stdin:
        if not (child := os.fork()):
            try:
                write_until_killed(*json.loads(line))
            finally:
                os._exit(1)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def writers():
    """A context manager: the process that `kill_trial` gets its writers from."""
    code = "from tests.stores.embedded.trials import serve_writers; serve_writers()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, **pipes)


def kill_trial(server, folder, seed, size=200, **options):
    """Kill a writer at a random moment. Gives the name of the call that it was in."""
    rng, log = random.Random(seed), Path(f"{folder}.acknowledged")
    log.touch()
    print(json.dumps([str(folder), seed, size, options]), file=server.stdin, flush=True)
    writer, wanted = int(server.stdout.readline()), rng.randrange(25)
    deadline = time.monotonic() + 120
    while log.stat().st_size < wanted and time.monotonic() < deadline:
        time.sleep(0.002)
    time.sleep(rng.uniform(0, 0.05))
    os.kill(writer, signal.SIGKILL)
    assert int(server.stdout.readline()) == -signal.SIGKILL
    history = list(islice(steps(seed, size), log.stat().st_size + 1))
    with HybridIndex(folder, embedder=None) as index:
        found, name = {d.id: d for d in index}, index.info()["embedder"]
    # The call that was under way is there whole, or not at all.
    model, embedder = after(history)
    if found != model or name not in (None, f"HashEmbedder({embedder.model_name})"):
        model, embedder = after(history[:-1])
    with HybridIndex(folder, embedder=embedder, **keywords(options)) as index:
        assert_agrees(index, model, embedder)
        method, arguments = history[-1]
        getattr(index, method)(*arguments)
        assert_agrees(index, *after(history))
    return history[-1][0]


def answers(index):
    """Calls that between them read every part of an index."""
    names = [f"d{i}" for i in range(0, 200, 3)]

    def search(query, **options):
        return [(h.id, round(h.score, 4), h.text) for h in index.search(query, **options)]

    def write():
        index.add([Document(d.text, id=f"copy of {d.id}") for d in index.get(names)])
        return [v.tolist() for v in index.get_vectors([f"copy of {id}" for id in names]).values()]

    return [
        lambda: len(index),
        lambda: {**index.info(), "path": None},
        lambda: index.get(names),
        lambda: [index.count({"$source": f"s{i}"}) for i in range(8)],
        lambda: index.count({"tenant": {"$ne": 1}}),
        lambda: search(" ".join(WORDS), k=1000, mode="bm25"),
        lambda: search("qbk", k=1000, mode="dense"),
        lambda: search("qcm qdp", filter={"tenant": 1}),
        lambda: list(index),
        write,
    ]


@cache
def _sound_index(scratch, size, options):
    folder, rng = scratch / "sound", random.Random(0)
    with HybridIndex(
        folder, embedder=HashEmbedder(), k1=2, **keywords(json.loads(options))
    ) as index:
        index.add([document(rng, f"d{i}") for i in range(size)])
        index.refresh()
        shutil.copytree(folder / "cache", scratch / "stale")
        for i in range(0, 60, 3):
            index.add([document(rng, f"d{i}")])
            index.delete([f"d{i + 1}"])
    with HybridIndex(shutil.copytree(folder, scratch / "read"), embedder=HashEmbedder()) as index:
        return folder, [call() for call in answers(index)]


def damage(file, rng, stale):
    data = bytearray(file.read_bytes())
    kinds = ["bits", "bits", "bits", "headers", "zeros", "cut", "missing"]
    kind = rng.choice(kinds + ["stale"] * stale.is_file()) if data else "missing"
    if kind == "missing":
        return file.unlink()
    if kind == "stale":
        data = stale.read_bytes()
    elif kind == "cut":
        del data[rng.choice([0, len(data) - 1, rng.randrange(len(data))]) :]
    elif kind == "zeros":
        start = rng.randrange(0, len(data), 512)
        data[start : start + 4096] = bytes(len(data[start : start + 4096]))
    else:  # "headers" aims at the first bytes of SQLite's pages, which count and place its records
        for _ in range(rng.choice([1, 1, 4, 32])):
            header = min(rng.randrange(0, len(data), 16384) + rng.randrange(16), len(data) - 1)
            data[header if kind == "headers" else rng.randrange(len(data))] ^= 1 << rng.randrange(8)
    return file.write_bytes(data)


def damage_trial(scratch, seed, size=300, **options):
    """Damage any one file. Each call then gives the right answer, or if it was the database, may
    raise StorageError. Gives the file's name and which of the two happened."""
    sound, expected = _sound_index(scratch, size, json.dumps(options))
    folder, rng = shutil.copytree(sound, scratch / f"trial{seed}"), random.Random(seed)
    file = rng.choice(sorted(path for path in folder.rglob("*") if path.is_file()))
    damage(file, rng, scratch / "stale" / file.name)
    before, refused = file.exists() and file.read_bytes(), 0
    try:
        index = HybridIndex(folder, embedder=HashEmbedder())
    except StorageError:
        assert before == (file.exists() and file.read_bytes())
        refused += 1
    else:
        with index:
            for number, call, answer in zip(count(), answers(index), expected):
                try:
                    assert call() == answer, f"call {number} is wrong after damage to {file.name}"
                except StorageError:
                    refused += 1
    assert not refused or file.name == "index.sqlite"
    shutil.rmtree(folder)
    return file.name, "refused" if refused else "right"
