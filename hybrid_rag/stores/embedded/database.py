"""The SQLite file: the only truth of an embedded index. docs/storage.md describes the format."""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.errors import StorageError
from hybrid_rag.stores.embedded import records, schema
from hybrid_rag.stores.embedded.connections import Connection
from hybrid_rag.stores.embedded.schema import FILE_NAME as FILE_NAME
from hybrid_rag.vectors import Embedding, SparseVector

Record = tuple[Any, ...]

_TEXT = "CAST(? AS TEXT)"  # texts are bound as bytes, since sqlite3 refuses lone surrogates
# A stored checksum has the row's number added, so that a record is good only in its own place.
_COLUMNS = {
    "documents": "id, source, metadata, title, text, index_text, payload, checksum - row",
    "embeddings": "digest, spans, vectors, checksum - row",
    "sparse": "tokens, weights, checksum - row",
}


class Commit(NamedTuple):
    number: int
    token: str  # random: tells apart two histories that grew from one backup
    size: int  # rows written so far
    retired: NDArray[np.int64]


class Database:
    """Rows are numbered from 0 and never change. A commit adds some and retires others.

    SQLite notices little damage by itself, so every record has a checksum, and every record
    that should be there is counted: the head names the commits and settings, and commits the rows.
    """

    def __init__(
        self, folder: Path | None, read_only: bool, image: bytes | None = None, create: bool = True
    ) -> None:
        file = None if folder is None else schema.claim(folder, create and not read_only)
        self.folder = folder
        self.read_only = read_only or (file is not None and schema.is_protected(file))
        self.writer = Connection(file, self.read_only)
        self._reader = self.writer if file is None else Connection(file, read_only=True)
        try:
            if image is not None:
                with self.writer as sqlite:
                    sqlite.deserialize(image)
            schema.prepare(self.writer, folder, self.read_only)
        except BaseException:
            self.close()
            raise
        self._inode = file and file.stat().st_ino

    def __reduce__(self) -> tuple[Any, ...]:
        if self.folder is not None:
            return Database, (self.folder, self.read_only, None, False)
        with self.writer as sqlite:
            return Database, (None, self.read_only, sqlite.serialize())

    def is_in_place(self) -> bool:
        """Whether the file is still at its path. SQLite would go on writing to a deleted one."""
        try:
            return self.folder is None or (self.folder / FILE_NAME).stat().st_ino == self._inode
        except OSError:
            return False

    def view(self) -> AbstractContextManager[object]:
        """The reads inside see one commit."""
        return self._reader.transaction("DEFERRED")

    def _head(self) -> Sequence[Any]:
        found = self._reader.all("SELECT * FROM head")
        if len(found) != 1:
            raise records.damaged("its newest commit is not on record")
        return records.verified(found[0])

    def newest_token(self) -> str:
        return str(self._head()[1].decode())

    def settings(self, *keys: str) -> dict[str, Any]:
        sql = "SELECT key, value, checksum FROM settings"
        if keys:
            sql += f" WHERE key IN ({', '.join('?' * len(keys))})"
        with self.view():
            stored = set(records.from_json(self._head()[2]))
            pairs = map(records.verified, self._reader.all(sql, keys))
        found = {key.decode(): records.from_json(value) for key, value in pairs}
        if found.keys() != stored.intersection(keys or stored):
            raise records.damaged("a setting is missing")
        return found

    def commits(self, after: int, limit: int = -1) -> list[Commit]:
        sql = "SELECT * FROM commits WHERE number > ? ORDER BY number LIMIT ?"
        with self.view():
            numbers = range(after + 1, self._head()[0] + 1)[: None if limit < 0 else limit]
            found = map(records.verified, self._reader.all(sql, [after, limit]))
        commits = [Commit(n, t.decode(), size, np.frombuffer(r, "<i8")) for n, t, size, r in found]
        if [commit.number for commit in commits] != list(numbers):
            raise records.damaged("a commit is missing")
        return commits

    def has_commit(self, number: int, token: str) -> bool:
        """Whether this commit is part of the history, as it is not once a backup is restored."""
        return not number or [c.token for c in self.commits(number - 1, 1)] == [token]

    def entries(self, start: int) -> list[Record]:
        """For the catalog: the number, id and source of each row from `start` on."""
        return self._reader.all("SELECT * FROM catalog WHERE row >= ? ORDER BY row", [start])

    def read(self, table: str, rows: Sequence[int]) -> Iterator[tuple[int, Record]]:
        """The records of those rows that compaction has left, in row order if `rows` is."""
        sql = f"SELECT row, {_COLUMNS[table]} FROM {table}"
        sql += " WHERE row IN (SELECT value FROM json_each(?))"
        missing: list[int] = []
        for start in range(0, len(rows), 512):  # other readers get turns in between
            page = list(rows[start : start + 512])
            found = {each[0]: each[1:] for each in self._reader.all(sql, [json.dumps(page)])}
            if not found.keys() <= set(page):
                raise records.damaged("its rows are out of order")
            missing += [row for row in page if row not in found]
            yield from found.items()
        if missing and (commits := self.commits(0)):
            retired = np.concatenate([commit.retired for commit in commits])
            lost = np.setdiff1d(missing, retired)
            if len(lost) and lost[0] < commits[-1].size:
                raise records.damaged(f"row {lost[0]} is missing")

    def embeddings(self, rows: Sequence[int]) -> Iterator[tuple[int, Embedding]]:
        """Of those rows that have vectors, and that compaction has left."""
        for row, record in self.read("embeddings", rows):
            if embedding := records.unpack_embedding(record):
                yield row, embedding

    def embedding_of(self, digest: bytes, since: int) -> Embedding | None:
        """The vectors of any row from `since` on with this content."""
        sql = f"SELECT {_COLUMNS['embeddings']} FROM embeddings WHERE digest = ? AND row >= ?"
        found = self._reader.all(f"{sql} ORDER BY row DESC LIMIT 1", [digest, since])
        return records.unpack_embedding(found[0]) if found else None

    def sparse_vectors(self, rows: Sequence[int]) -> Iterator[tuple[int, SparseVector]]:
        """Of those rows that compaction has left, in an index that has a SPLADE model."""
        for row, record in self.read("sparse", rows):
            yield row, records.unpack_sparse(record)

    def insert_sparse(self, first: int, vectors: Sequence[SparseVector | None]) -> None:
        """Beside `insert`, for the same rows. Each has a record, so that a lost one is missed."""
        with self.writer as sqlite:
            sqlite.executemany(
                "INSERT INTO sparse VALUES (?1, ?, ?, ? + ?1)",
                ((row, *records.pack_sparse(each)) for row, each in enumerate(vectors, first)),
            )

    def insert(self, first: int, rows: Sequence[tuple[Record, Record]]) -> None:
        """Write each document and its embedding, inside a transaction that `append` ends."""
        numbered = list(enumerate(rows, first))
        with self.writer as sqlite:
            sqlite.executemany(
                f"INSERT INTO catalog VALUES (?, {_TEXT}, {_TEXT}, ?)",
                (records.sealed(row, *document[:2]) for row, (document, _) in numbered),
            )
            sqlite.executemany(
                f"INSERT INTO documents VALUES (?1, {', '.join([_TEXT] * 7)}, ? + ?1)",
                ((row, *document) for row, (document, _) in numbered),
            )
            sqlite.executemany(
                "INSERT INTO embeddings VALUES (?1, ?, ?, ?, ? + ?1)",
                ((row, *embedding) for row, (_, embedding) in numbered),
            )

    def append(
        self, last: Commit, added: int, retired: Sequence[int], settings: Mapping[str, Any]
    ) -> None:
        """Write the commit that follows `last`, inside the caller's transaction."""
        name = last.number + 1, secrets.token_hex(8).encode()
        commit = records.sealed(*name, last.size + added, np.array(retired, "<i8").tobytes())
        keys = records.to_json(sorted({*records.from_json(self._head()[2]), *settings}))
        with self.writer as sqlite:
            if "splade" in settings:
                sqlite.execute(schema.SPARSE_TABLE)
            sqlite.executemany(
                f"INSERT OR REPLACE INTO settings VALUES ({_TEXT}, {_TEXT}, ?)",
                [records.sealed(k.encode(), records.to_json(v)) for k, v in settings.items()],
            )
            sqlite.execute(f"INSERT INTO commits VALUES (?, {_TEXT}, ?, ?, ?)", commit)
            sqlite.execute(
                f"UPDATE head SET (number, token, settings, checksum) = (?, {_TEXT}, {_TEXT}, ?)",
                records.sealed(*name, keys),
            )

    def purge(self, retired: Sequence[int]) -> None:
        """Remove retired rows for good, and rewrite the file so that no trace of them stays."""
        with self.writer.transaction() as sqlite:
            sparse = ["sparse"] if self.settings("splade") else []
            for table in ("catalog", "documents", "embeddings", *sparse):
                sqlite.executemany(f"DELETE FROM {table} WHERE row = ?", zip(retired))
        self.writer.all("VACUUM")
        self.writer.empty_log()

    def copy_to(self, target: "Database") -> None:
        if target.read_only:
            raise StorageError(f"{target.folder} cannot be written to.")
        with self.writer as sqlite, target.writer as copy:
            sqlite.backup(copy)

    def close(self) -> None:
        self._reader.close()
        self.writer.close()  # last, so that it can fold the log back into the file
