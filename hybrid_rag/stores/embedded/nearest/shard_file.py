"""An indexed shard saved as one file, so that a new process builds nothing. Only ever a cache."""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Any, Protocol

import numpy as np

from hybrid_rag.files import replacing
from hybrid_rag.lexical.segment import Mask
from hybrid_rag.stores.embedded.database import Commit, Database
from hybrid_rag.stores.embedded.nearest.scratch import Scratch
from hybrid_rag.stores.embedded.nearest.shard import Contents
from hybrid_rag.stores.vector_index import VectorIndex

logger = logging.getLogger(__name__)

NAME = "cache/vectors.zip"
_VERSION = 2  # raise it when a change to the engine's settings outdates saved shards


class State(Protocol):
    commit: Commit
    live: Mask
    dimensions: int | None
    vector_index: VectorIndex


class ShardFile:
    """A file that is missing, damaged, or from another history or setting counts as empty."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @cached_property
    def _path(self) -> Path:
        if self._database.folder is not None:
            return self._database.folder / NAME
        self._home = Scratch()
        return self._home.path / NAME

    def describe(self, state: State) -> Contents:
        return self._read(state, None) or _empty(state)

    def unpack(self, state: State) -> tuple[Scratch, Contents]:
        scratch = Scratch()
        if contents := self._read(state, scratch.path):
            return scratch, contents
        return Scratch() if any(scratch.path.iterdir()) else scratch, _empty(state)

    def _read(self, state: State, folder: Path | None) -> Contents | None:
        if not self._exists():
            return None
        import zipfile

        try:
            with zipfile.ZipFile(self._path) as archive:  # it checks each member's CRC
                kind, number, token, breadth, names = json.loads(archive.read("header"))
                if kind != _kind(state) or not self._database.has_commit(number, token):
                    return None
                if folder is not None:
                    archive.extractall(folder, names)
                windows = np.frombuffer(archive.read("windows"), "<i4")
                return Contents(state.dimensions or 0, state.vector_index, windows, breadth, token)
        except Exception as error:  # damage shows as a dozen kinds of error
            logger.info("Reading the vectors from the database: %r", error)
            if folder is not None and not self._database.read_only:
                self.delete()
            return None

    def _exists(self) -> bool:
        return bool(self._database.folder or "_path" in vars(self)) and self._path.exists()

    @contextmanager
    def turn(self, stop: Event) -> Iterator[None]:
        """Other processes wait, and then find the work done."""
        from filelock import FileLock, Timeout

        lock = FileLock(f"{self._path}.lock")
        while not lock.is_locked:
            if stop.is_set():
                raise InterruptedError
            with suppress(Timeout):
                lock.acquire(timeout=0.1)
        try:
            yield
        finally:
            lock.release()

    def update(self, state: State, stop: Event) -> None:
        """Make it hold this state's rows, indexed. Only the new ones cost much."""
        import zipfile

        from hybrid_rag.stores.embedded.nearest.optimizer import optimize

        scratch, old = self.unpack(state)
        windows, breadth = optimize(scratch.path, old, state.live, self._database.embeddings, stop)
        self._delete(".*.partial")  # left by a process that was killed
        with replacing(self._path) as file, zipfile.ZipFile(file, "w", compresslevel=1) as archive:
            for path in sorted(scratch.path.rglob("*")):
                dense = path.parent.name == "vector_storage"  # the other files are mostly zeros
                method = zipfile.ZIP_STORED if dense else zipfile.ZIP_DEFLATED
                archive.write(path, path.relative_to(scratch.path), method)
            stamp = state.commit.number, state.commit.token
            header = _kind(state), *stamp, breadth, archive.namelist()
            archive.writestr("header", json.dumps(header))
            archive.writestr("windows", windows.astype("<i4").tobytes())

    def delete(self) -> None:
        if self._exists():
            self._delete("", ".*.partial")

    def _delete(self, *suffixes: str) -> None:
        for suffix in suffixes:
            for path in self._path.parent.glob(self._path.name + suffix):
                with suppress(OSError):
                    path.unlink()

    def copy_to(self, folder: Path) -> None:
        if self._exists():
            with self._path.open("rb") as ours, replacing(folder / NAME) as theirs:
                shutil.copyfileobj(ours, theirs)


def _empty(state: State) -> Contents:
    return Contents(state.dimensions or 0, state.vector_index)


def _kind(state: State) -> list[Any]:
    from importlib.metadata import version

    return [state.dimensions, asdict(state.vector_index), version("qdrant-edge-py"), _VERSION]
