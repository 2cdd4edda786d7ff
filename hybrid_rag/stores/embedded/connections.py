"""SQLite connections that are safe across threads and forks, and fail with our errors."""

import itertools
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
_PAUSE = 0.01


class Connection:
    """Opened on first use. Without a file it is the one connection to a database in memory."""

    def __init__(self, file: Path | None, read_only: bool = False) -> None:
        self._file, self._read_only = file, read_only
        self._lock = threading.RLock()
        self._sqlite: sqlite3.Connection | None = None
        self._closed = False
        self._mode = "rwc"  # until it has connected: later, a missing file must not be made anew
        self._order = read_only, next(_serials)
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
        # A message that quotes a damaged schema may not be UTF-8.
        if isinstance(error, sqlite3.Error | UnicodeDecodeError):
            damaged = type(error) in (sqlite3.DatabaseError, UnicodeDecodeError)
            state = "is damaged, or is not an index" if damaged else "failed"
            raise StorageError(f"{self._file or 'The database'} {state}: {error}.") from error

    def all(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self as sqlite:
            return _patiently(sqlite, sql, parameters)

    @contextmanager
    def transaction(self, lock: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        """Holds the database's one write lock, or with "DEFERRED" one view of it.

        It commits at the end, or rolls back on any error. Inside another it is a part of that.
        """
        with self as sqlite:
            if sqlite.in_transaction:
                yield sqlite
                return
            try:
                self.all(f"BEGIN {lock}")
                yield sqlite
                self.all("COMMIT")
            finally:
                sqlite.rollback()

    def empty_log(self) -> None:
        """Fold the write-ahead log into the file, once nobody reads from it."""
        deadline = time.monotonic() + BUSY_SECONDS
        while self.all("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                raise StorageError(f"{self._file} stayed busy, so its log was not emptied.")
            time.sleep(_PAUSE)

    def _connect(self) -> sqlite3.Connection:
        if self._closed:
            raise StorageError("The index is closed.")
        address = ":memory:" if self._file is None else self._address(self._file)
        sqlite = sqlite3.connect(
            address, _PAUSE, isolation_level=None, check_same_thread=False, uri=True
        )
        sqlite.text_factory = bytes
        try:
            _patiently(sqlite, "PRAGMA synchronous = FULL")
            _patiently(sqlite, f"PRAGMA journal_size_limit = {1 << 26}")
        except BaseException:
            sqlite.close()
            raise
        self._mode = "rw"
        return sqlite

    def _address(self, file: Path) -> str:
        if not self._read_only:
            return f"{file.as_uri()}?mode={self._mode}"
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


def _patiently(sqlite: sqlite3.Connection, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
    """SQLite's own waiting is deaf to Ctrl-C, favours newcomers, and skips some statements."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            return sqlite.execute(sql, parameters).fetchall()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(_PAUSE)


# A file's connection must not cross a fork: the child would believe that it holds the parent's
# locks. So a fork waits for each connection to be idle, and both sides reconnect.
_CONNECTIONS: "weakref.WeakSet[Connection]" = weakref.WeakSet()
_registry = threading.RLock()
_serials = itertools.count()
_held: list[Connection] = []


def _before_fork() -> None:
    _registry.acquire()
    # In the order that they are nested: a writer, the target of its backup, its reader.
    for connection in sorted(_CONNECTIONS, key=lambda each: each._order):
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
