"""An Embedder that keeps its vectors in the user's cache, so that a benchmark embeds once."""

import hashlib
import sqlite3

import numpy as np

from hybrid_rag.files import cache_folder
from hybrid_rag.models.embedder import Embedder


class CachedEmbedder(Embedder):
    def __init__(self, name=None, **options):
        super().__init__(name, **options)
        cache_folder().mkdir(parents=True, exist_ok=True)
        self._cache = sqlite3.connect(
            cache_folder() / "benchmark-vectors.sqlite", timeout=60, check_same_thread=False
        )
        self._cache.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)")

    def embed_documents(self, texts):
        return self._cached(texts, self.document_prompt, super().embed_documents)

    def embed_queries(self, texts):
        return self._cached(texts, self.query_prompt, super().embed_queries)

    def _cached(self, texts, prompt, embed):
        keys = [hashlib.sha256(ascii((self.name, prompt, t)).encode()).digest() for t in texts]
        missing = {key: text for key, text in zip(keys, texts, strict=True) if not self._read(key)}
        if missing:
            rows = zip(missing, map(bytes, embed(list(missing.values()))), strict=True)
            with self._cache:
                self._cache.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
        return np.array([np.frombuffer(self._read(key)[0], np.float32) for key in keys])

    def _read(self, key):
        return self._cache.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone()
