"""SQLite connections that are safe across threads and forks, and fail with our errors."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hybrid_rag.errors import StorageError

BUSY_SECONDS = 600  # how long a writer waits for its turn


class Connection:
    """Opened on first use. Without a file it is the one connection to a database in memory."""

    def __init__(self, file: Path | None, read_only: bool = False) -> None:
        self._file, self._read_only = file, read_only
        self._lock = threading.RLock()
        self._sqlite: sqlite3.Connection | None = None
        self._closed = False
        with _registry:
            _CONNECTIONS.add(self)

    def __enter__(self) -> sqlite3.Connection:
        self._lock.acquire()
        try:
            self._sqlite = self._sqlite or self._connect()
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self._sqlite

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._lock.release()
        if isinstance(error, sqlite3.Error):
            damaged = type(error) is sqlite3.DatabaseError
            state = "is damaged, or is not an index" if damaged else "failed"
            raise StorageError(f"{self._file or 'The database'} {state}: {error}.") from error

    def all(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self as sqlite:
            return sqlite.execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Holds the database's one write lock; commits at the end, or rolls back on any error."""
        with self as sqlite:
            try:
                sqlite.execute("BEGIN IMMEDIATE")
                yield sqlite
                sqlite.execute("COMMIT")
            finally:
                if sqlite.in_transaction:
                    sqlite.execute("ROLLBACK")

    def use_wal(self) -> None:
        """Switch to write-ahead logging, for which SQLite does not wait its turn by itself."""
        with self as sqlite:
            for attempts_left in reversed(range(500)):
                try:
                    sqlite.execute("PRAGMA journal_mode = WAL").fetchall()
                    return
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not attempts_left:
                        raise
                    time.sleep(0.02)

    def _connect(self) -> sqlite3.Connection:
        if self._closed:
            raise StorageError("The index is closed.")
        address = ":memory:" if self._file is None else self._address(self._file)
        sqlite = sqlite3.connect(
            address, BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        sqlite.text_factory = bytes
        try:
            sqlite.execute("PRAGMA synchronous = FULL")
            sqlite.execute(f"PRAGMA journal_size_limit = {1 << 26}")
        except sqlite3.Error:
            sqlite.close()
            raise
        return sqlite

    def _address(self, file: Path) -> str:
        if not self._read_only:
            return file.as_uri()
        # Readers normally register in files beside the database. On a read-only disk they cannot.
        frozen = not os.access(file.parent, os.W_OK) and not Path(f"{file}-wal").exists()
        return f"{file.as_uri()}?mode=ro{'&immutable=1' * frozen}"

    def _disconnect(self) -> None:
        if self._sqlite is not None:
            self._sqlite.close()
            self._sqlite = None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()


# A file's connection must not cross a fork: the child would believe that it holds the parent's
# locks. So a fork waits for each connection to be idle, and both sides reconnect.
_CONNECTIONS: "weakref.WeakSet[Connection]" = weakref.WeakSet()
_registry = threading.RLock()
_held: list[Connection] = []


def _before_fork() -> None:
    _registry.acquire()
    # Writers first: one may need its reader to finish its transaction.
    for connection in sorted(_CONNECTIONS, key=lambda each: each._read_only):
        connection._lock.acquire()
        _held.append(connection)
    for connection in reversed(_held):
        if connection._file is not None:
            connection._disconnect()


def _after_fork() -> None:
    while _held:
        _held.pop()._lock.release()
    _registry.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
