"""Keeps this process's shard up with the database, and the saved one near it.

A shard starts as a copy of the saved one. Later rows are added to it and scanned. When they have
become many, a thread brings the saved shard up to date and swaps a copy in. No search waits.
"""

import logging
import os
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np

from hybrid_rag.stores.embedded.database import Database
from hybrid_rag.stores.embedded.nearest.background import Background
from hybrid_rag.stores.embedded.nearest.shard import Contents, Shard
from hybrid_rag.stores.embedded.nearest.shard_file import ShardFile, State
from hybrid_rag.stores.vector_index import VectorIndex
from hybrid_rag.threads import Lock

logger = logging.getLogger(__name__)

SCANNED = 20_000  # fewer vectors than this load and scan so fast that no index pays
TAIL = 4_000  # vectors that may wait outside the index; or a fiftieth of a larger one


class Shards:
    def __init__(self, database: Database) -> None:
        self._database, self._file = database, ShardFile(database)
        self._lock, self._background = Lock(), Background()
        self._shard: Shard | None = None
        self._saved: Contents | None = None  # as this process last saw it
        self._next_look = 0.0

    def loaded(self, state: State) -> Shard:
        """A shard with all of this state's rows."""
        shard, identity = self._shard, _identity(state)
        if shard is None or shard.identity != identity:
            with self._lock:
                shard = self._shard
                if shard is None or shard.identity != identity:
                    scratch, self._saved = self._file.unpack(state)
                    shard = self._shard = Shard(scratch, self._saved)
        shard.load(state.live, self._database.embeddings)
        if (now := time.monotonic()) > self._next_look:
            self._next_look = now + 2
            self._consider(state, needed=False)
        return shard

    def keep_up(self, state: State) -> None:
        """After a write: leave a saved shard that the next process can use as it is."""
        if self._database.folder is not None:
            self._consider(state, needed=True)

    def refresh(self, state: State) -> None:
        """Wait until the vector index is as complete as it is going to be."""
        self._consider(state, needed=False)
        self._background.wait()

    def _consider(self, state: State, *, needed: bool) -> None:
        if state.dimensions is None:
            return
        saved = self._saved
        if saved is None or (saved.dimensions, saved.index) != _identity(state)[1:]:
            saved = self._saved = self._file.describe(state)
        if self._next_look < float("inf") and self._is_behind(saved, state):
            self._background.submit(partial(self._renew, state), needed=needed)

    def _is_behind(self, saved: Contents, state: State) -> bool:
        known, size = len(saved.windows), len(state.live)
        if size < known:
            return False
        sample = range(known, size, -((known - size) // 8) or 1)
        windows = sum(len(each.vectors) for _, each in self._database.embeddings(list(sample)))
        waiting = (size - known) * windows // max(len(sample), 1)
        if not state.vector_index.always_built and saved.points + waiting < SCANNED:
            return False
        retired = saved.rows - np.count_nonzero(state.live[:known])
        allowed = max(min(saved.points // 4, TAIL), saved.points // 50)
        return bool(waiting > allowed or retired > saved.rows // 4)

    def _renew(self, state: State, stop: Event) -> None:
        try:
            if not self._database.read_only:
                with self._file.turn(stop):  # another process may have done it meanwhile
                    if self._is_behind(self._file.describe(state), state):
                        self._file.update(state, stop)
            saved = self._file.describe(state)
            if self._shard is not None and saved.token not in ("", self._shard.token):
                shard = Shard(*self._file.unpack(state))
                shard.load(state.live, self._database.embeddings)
                self._shard = shard
            self._saved = saved
        except InterruptedError:
            pass
        except Exception as error:
            self._next_look = float("inf")
            logger.warning("New vectors will be scanned, as indexing them failed: %s", error)

    def forget(self) -> None:
        """Leave no copy of a retired row's vectors."""
        self._background.cancel()
        self._file.delete()
        self._shard = self._saved = None

    def copy_to(self, folder: Path) -> None:
        with suppress(OSError):
            self._file.copy_to(folder)

    def close(self) -> None:
        self._background.close()


def _identity(state: State) -> tuple[int, int | None, VectorIndex]:
    return os.getpid(), state.dimensions, state.vector_index
