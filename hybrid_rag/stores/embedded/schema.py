"""Makes an index's folder and tables, and tells them from anybody else's."""

import os
from contextlib import suppress
from pathlib import Path

from hybrid_rag.errors import StorageError
from hybrid_rag.stores.embedded import records
from hybrid_rag.stores.embedded.connections import Connection

FILE_NAME = "index.sqlite"
CACHE_FOLDER = "cache"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"hRAG", "big")

_TABLES = {
    "head": "number INTEGER NOT NULL, token TEXT NOT NULL, settings TEXT NOT NULL",
    "settings": "key TEXT PRIMARY KEY, value TEXT NOT NULL",
    "commits": "number INTEGER PRIMARY KEY, token TEXT NOT NULL, size INTEGER NOT NULL,"
    " retired BLOB NOT NULL",
    "catalog": "row INTEGER PRIMARY KEY, id TEXT NOT NULL, source TEXT",
    "documents": "row INTEGER PRIMARY KEY, id TEXT NOT NULL, source TEXT, metadata TEXT NOT NULL,"
    " title TEXT NOT NULL, text TEXT NOT NULL, index_text TEXT, payload TEXT",
    "embeddings": "row INTEGER PRIMARY KEY, digest BLOB, spans BLOB NOT NULL,"
    " vectors BLOB NOT NULL",
    "staged": "digest BLOB PRIMARY KEY, spans BLOB NOT NULL, vectors BLOB NOT NULL",
}
_SCHEMA = (
    *(f"CREATE TABLE {name} ({rest}, checksum INTEGER NOT NULL)" for name, rest in _TABLES.items()),
    "CREATE INDEX embeddings_by_digest ON embeddings (digest) WHERE digest IS NOT NULL",
    f"INSERT INTO head VALUES (0, '', '[]', {records.checksum([0, b'', b'[]'])})",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
# Only in an index that has a SPLADE model.
SPARSE_TABLE = (
    "CREATE TABLE IF NOT EXISTS sparse (row INTEGER PRIMARY KEY, tokens BLOB NOT NULL,"
    " weights BLOB NOT NULL, checksum INTEGER NOT NULL)"
)
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", ".gitignore", "lost+found"}


def claim(folder: Path, create: bool) -> Path:
    """The database's path, in a folder that is an index already or may become one."""
    file = folder / FILE_NAME
    try:
        used = (folder / CACHE_FOLDER).exists()  # it is made after the tables
        if file.exists():
            if used and file.stat().st_size < 512:  # SQLite would take it for a new one
                raise records.damaged(f"{file} is cut short")
            return file
        if not create:
            raise StorageError(f"There is no index in {folder}.")
        folder.mkdir(parents=True, exist_ok=True)
        names = {path.name for path in folder.iterdir()} - _LITTER
    except (OSError, ValueError) as error:
        raise StorageError(f"Cannot keep an index in {folder}: {error}") from error
    if names and not file.exists():  # another process may just have made it
        raise StorageError(
            f"{folder} holds other files, such as {min(names)}, and no index. "
            "Give a new or empty folder."
        )
    return file


def is_protected(file: Path) -> bool:
    return file.exists() and not (os.access(file, os.W_OK) and os.access(file.parent, os.W_OK))


def prepare(connection: Connection, folder: Path | None, read_only: bool) -> None:
    """Make the tables in a new database, and refuse one that this release cannot read."""
    if _is_new(connection, folder):
        if read_only:
            raise StorageError(f"There is no index in {folder or 'memory'} to read.")
        connection.all("PRAGMA page_size = 16384")  # several abstracts or vectors to a page
        with connection.transaction():
            for statement in _SCHEMA if _is_new(connection, folder) else ():
                connection.all(statement)
        if folder is not None:
            with suppress(OSError):
                (folder / CACHE_FOLDER).mkdir()
    if not read_only:
        connection.all("PRAGMA journal_mode = WAL")


def _is_new(connection: Connection, folder: Path | None) -> bool:
    [(application, version, tables)] = connection.all(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    )
    if not (application or version or tables):
        return True
    if application != APPLICATION_ID:
        raise StorageError(f"{FILE_NAME} in {folder} belongs to another program.")
    if version != FORMAT_VERSION:
        raise StorageError(
            f"The index in {folder} has format version {version}, and this release "
            f"reads version {FORMAT_VERSION}. Upgrade hybrid-rag."
        )
    return False
