"""The SQLite file: the only truth of an embedded index. docs/storage.md describes the format."""

import json
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.errors import StorageError
from hybrid_rag.stores.embedded import records
from hybrid_rag.stores.embedded.connections import Connection
from hybrid_rag.text import to_bytes
from hybrid_rag.vectors import Embedding

FILE_NAME = "index.sqlite"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"hRAG", "big")

_SCHEMA = (
    "CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL, checksum INTEGER NOT NULL)",
    """CREATE TABLE commits (number INTEGER PRIMARY KEY, token TEXT NOT NULL,
        size INTEGER NOT NULL, retired BLOB NOT NULL, checksum INTEGER NOT NULL)""",
    """CREATE TABLE documents (row INTEGER PRIMARY KEY, id TEXT NOT NULL, source TEXT,
        metadata TEXT NOT NULL, title TEXT NOT NULL, text TEXT NOT NULL, index_text TEXT,
        payload TEXT, checksum INTEGER NOT NULL)""",
    "CREATE INDEX documents_by_id ON documents (id)",
    "CREATE INDEX documents_by_source ON documents (source) WHERE source IS NOT NULL",
    """CREATE TABLE embeddings (row INTEGER PRIMARY KEY, digest BLOB NOT NULL,
        spans BLOB NOT NULL, vectors BLOB NOT NULL, checksum INTEGER NOT NULL)""",
    "CREATE INDEX embeddings_by_digest ON embeddings (digest)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_TEXT = "CAST(? AS TEXT)"  # texts are bound as bytes, since sqlite3 refuses lone surrogates
_COLUMNS = {
    "documents": "id, source, metadata, title, text, index_text, payload, checksum",
    "embeddings": "spans, vectors, checksum",
}
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", ".gitignore", "lost+found"}


class Commit(NamedTuple):
    number: int
    token: str  # random: tells apart two histories that grew from one backup
    size: int  # rows written so far
    retired: NDArray[np.int64]


class Database:
    """Rows are numbered from 0 and never change. A commit adds some and retires others."""

    def __init__(self, folder: Path | None, read_only: bool, image: bytes | None = None) -> None:
        self.folder, self.read_only = folder, read_only
        file = None if folder is None else _claim(folder, read_only)
        self.writer = Connection(file, read_only)
        self._reader = self.writer if file is None else Connection(file, read_only=True)
        try:
            if image is not None:
                with self.writer as sqlite:
                    sqlite.deserialize(image)
            self._open()
        except BaseException:
            self.close()
            raise

    def __reduce__(self) -> tuple[Any, ...]:
        if self.folder is not None:
            return Database, (self.folder, self.read_only)
        with self.writer as sqlite:
            return Database, (None, self.read_only, sqlite.serialize())

    def _open(self) -> None:
        if self._is_new():
            if self.read_only:
                raise StorageError(f"There is no index in {self.folder or 'memory'} to read.")
            self.writer.all("PRAGMA page_size = 16384")  # several abstracts or vectors to a page
            with self.writer.transaction() as sqlite:
                for statement in _SCHEMA if self._is_new() else ():
                    sqlite.execute(statement)
        if not self.read_only:
            self.writer.use_wal()

    def _is_new(self) -> bool:
        [(application, version, tables)] = self.writer.all(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )
        if not (application or version or tables):
            return True
        if application != APPLICATION_ID:
            raise StorageError(f"{FILE_NAME} in {self.folder} belongs to another program.")
        if version != FORMAT_VERSION:
            raise StorageError(
                f"The index in {self.folder} has format version {version}, and this release "
                f"reads version {FORMAT_VERSION}. Upgrade hybrid-rag."
            )
        return False

    def settings(self, *keys: str) -> dict[str, Any]:
        sql = "SELECT key, value, checksum FROM settings"
        if keys:
            sql += f" WHERE key IN ({', '.join('?' * len(keys))})"
        found = map(records.verified, self._reader.all(sql, keys))
        return {key.decode(): records.from_json(value) for key, value in found}

    def commits(self, after: int, limit: int = -1) -> list[Commit]:
        sql = "SELECT * FROM commits WHERE number > ? ORDER BY number LIMIT ?"
        return [
            Commit(number, token.decode(), size, np.frombuffer(retired, "<i8"))
            for number, token, size, retired in map(
                records.verified, self._reader.all(sql, [after, limit])
            )
        ]

    def has_commit(self, number: int, token: str) -> bool:
        """Whether this commit is part of the history, as it is not once a backup is restored."""
        return not number or [c.token for c in self.commits(number - 1, 1)] == [token]

    def newest_token(self) -> str:
        found = self._reader.all("SELECT token FROM commits ORDER BY number DESC LIMIT 1")
        return found[0][0].decode(errors="replace") if found else ""

    def ids(self, start: int, end: int) -> list[tuple[int, bytes]]:
        """Each row's id, in no order."""
        index = "" if start else "INDEXED BY documents_by_id"  # it spares reading the texts
        sql = f"SELECT row, id FROM documents {index} WHERE row >= ? AND row < ?"
        return self._reader.all(sql, [start, end])

    def read(self, table: str, rows: Sequence[int]) -> Iterator[tuple[int, tuple[Any, ...]]]:
        """These rows' records, in row order if `rows` is. Other readers get turns in between."""
        sql = f"SELECT row, {_COLUMNS[table]} FROM {table}"
        sql += " WHERE row IN (SELECT value FROM json_each(?))"
        for start in range(0, len(rows), 512):
            for record in self._reader.all(sql, [json.dumps(rows[start : start + 512])]):
                yield record[0], record[1:]

    def embeddings(self, rows: Sequence[int]) -> Iterator[tuple[int, Embedding]]:
        for row, record in self.read("embeddings", rows):
            yield row, records.unpack_embedding(record)

    def rows_of_source(self, source: str) -> list[int]:
        sql = f"SELECT row FROM documents WHERE source = {_TEXT}"
        return [row for (row,) in self._reader.all(sql, [to_bytes(source)])]

    def embedding_of(self, digest: bytes) -> tuple[Any, ...] | None:
        sql = f"SELECT {_COLUMNS['embeddings']} FROM embeddings WHERE digest = ?"
        sql += " ORDER BY row DESC LIMIT 1"
        return next(iter(self._reader.all(sql, [digest])), None)

    def append(
        self,
        last: Commit,
        documents: Sequence[tuple[Any, ...]],
        embeddings: Iterable[tuple[Any, ...] | None],
        retired: Sequence[int],
        settings: Mapping[str, Any],
    ) -> None:
        """Write the commit that follows `last`, inside the caller's transaction."""
        size, gone = last.size + len(documents), np.array(retired, "<i8").tobytes()
        commit = last.number + 1, secrets.token_hex(8).encode(), size, gone
        values = [(key.encode(), records.to_json(value)) for key, value in settings.items()]
        with self.writer as sqlite:
            sqlite.executemany(
                f"INSERT INTO documents VALUES (?, {', '.join([_TEXT] * 7)}, ?)",
                ((row, *record) for row, record in enumerate(documents, last.size)),
            )
            sqlite.executemany(
                "INSERT INTO embeddings VALUES (?, ?, ?, ?, ?)",
                ((row, *record) for row, record in enumerate(embeddings, last.size) if record),
            )
            sqlite.executemany(
                f"INSERT OR REPLACE INTO settings VALUES ({_TEXT}, {_TEXT}, ?)",
                [(*pair, records.checksum(pair)) for pair in values],
            )
            sql = f"INSERT INTO commits VALUES (?, {_TEXT}, ?, ?, ?)"
            sqlite.execute(sql, [*commit, records.checksum(commit)])

    def purge(self, retired: Sequence[int]) -> None:
        """Remove retired rows for good, and rewrite the file so that no trace of them stays."""
        with self.writer.transaction() as sqlite:
            for table in _COLUMNS:
                sqlite.executemany(f"DELETE FROM {table} WHERE row = ?", zip(retired))
        self.writer.all("VACUUM")
        self.writer.all("PRAGMA wal_checkpoint(TRUNCATE)")

    def copy_to(self, target: "Database") -> None:
        with self.writer as sqlite, target.writer as copy:
            sqlite.backup(copy)

    def close(self) -> None:
        self._reader.close()
        self.writer.close()  # last, so that it can fold the log back into the file


def _claim(folder: Path, read_only: bool) -> Path:
    """The database's path, in a folder that is an index already or may become one."""
    file = folder / FILE_NAME
    try:
        if file.exists():
            return file
        if read_only:
            raise StorageError(f"There is no index in {folder}.")
        folder.mkdir(parents=True, exist_ok=True)
        names = {path.name for path in folder.iterdir()} - _LITTER
    except OSError as error:
        raise StorageError(f"Cannot keep an index in {folder}: {error}") from error
    if names and FILE_NAME not in names:  # another process may just have made it
        raise StorageError(
            f"{folder} holds other files, such as {min(names)}, and no index. "
            "Give a new or empty folder."
        )
    return file
