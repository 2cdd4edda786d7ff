"""Models that keep their answers in the user's cache, so that a benchmark computes each once."""

import hashlib
import sqlite3
from contextlib import closing

import numpy as np

from hybrid_rag import CrossEncoder, Embedder
from hybrid_rag.files import cache_folder


def cached(model, inputs, compute):
    """A row for each input. `model` is a tuple that tells models apart."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    keys = [hashlib.sha256(ascii((*model, each)).encode()).digest() for each in inputs]
    with closing(sqlite3.connect(cache_folder() / "benchmark-vectors.sqlite", 60)) as cache:
        cache.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)")

        def read(key):
            return cache.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone()

        if missing := {key: each for key, each in zip(keys, inputs, strict=True) if not read(key)}:
            rows = [row.tobytes() for row in compute(list(missing.values()))]
            with cache:
                cache.executemany(
                    "REPLACE INTO vectors VALUES (?, ?)", zip(missing, rows, strict=True)
                )
        return np.array([np.frombuffer(read(key)[0], np.float32) for key in keys])


class CachedEmbedder(Embedder):
    def embed_documents(self, texts):
        return cached((self.name, self.document_prompt), texts, super().embed_documents)

    def embed_queries(self, texts):
        return cached((self.name, self.query_prompt), texts, super().embed_queries)


class CachedCrossEncoder(CrossEncoder):
    def score(self, pairs):
        return cached((self.name,), pairs, super().score).ravel()
