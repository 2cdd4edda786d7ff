"""Keeps a process's shard up with the database."""

import os
from pathlib import Path
from typing import Any

from hybrid_rag.stores.embedded.database import Database
from hybrid_rag.stores.embedded.shard import Shard
from hybrid_rag.threads import Lock


class Shards:
    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, Lock()
        self._shard: Shard | None = None

    def loaded(self, state: Any) -> Shard:
        with self._lock:
            shard = self._shard
            if (
                shard is None
                or shard.rows > 2 * state.postings.documents + 1000
                or (shard.process, shard.dimensions) != (os.getpid(), state.dimensions)
            ):
                shard = self._shard = Shard(state.dimensions)
        shard.load(state.live, self._database.embeddings)
        return shard

    def keep_up(self, state: Any) -> None: ...
    def forget(self) -> None: ...
    def copy_to(self, folder: Path) -> None: ...
    def close(self) -> None: ...
