"""Keeps an index in step with files. It deletes only what it has seen to be gone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from hybrid_rag.documents import Document
from hybrid_rag.index import HybridIndex
from hybrid_rag.loaders import reading
from hybrid_rag.loaders.formats import reader_for
from hybrid_rag.loaders.problems import Report, strict
from hybrid_rag.loaders.reading import File, PathName, absolute, qualified, set_apart


@dataclass(frozen=True)
class Changes:
    """Numbers of documents."""

    added: int
    changed: int
    removed: int
    unchanged: int


class Sources:
    """Files and folders, read now and ready to be written. The options are those of `load`."""

    def __init__(
        self,
        paths: PathName | Iterable[PathName],
        *,
        encoding: str = "utf-8",
        text_fields: Iterable[str] = (),
        id_field: str | None = None,
        report: Report = strict,
    ) -> None:
        named = [paths] if isinstance(paths, str | PathLike) else paths
        sources = dict.fromkeys(
            reading.source_at(p, encoding, text_fields, id_field) for p in named
        )
        self._report = report
        self._folders = {source.path for source in sources if reading.is_folder(source.path)}
        self._files = {file.source: file for s in sources for file in reading.read(s, report)}

    def __len__(self) -> int:
        return sum(len(file.documents) for file in self._files.values())

    def write(self, index: HybridIndex) -> Changes:
        """Additions go first: an interruption loses nothing, and moved text keeps its vectors."""
        stored = {document.id: document for document in index}
        stale = self._stale(stored)
        owners = {id: document.source for id, document in stored.items() if id not in stale}
        documents = [d for file in self._files.values() for d in self._claim(file, owners)]
        fresh = [document for document in documents if stored.get(document.id) != document]
        stale -= {document.id for document in documents}
        if fresh:
            index.add(fresh)
        removed = index.delete(stale) if stale else 0
        changed = sum(document.id in stored for document in fresh)
        return Changes(len(fresh) - changed, changed, removed, len(documents) - len(fresh))

    def _stale(self, stored: Mapping[str, Document]) -> set[str]:
        """The ids of records that their file no longer has, and of files that were deleted."""
        sources = {document.source for document in stored.values() if document.source}
        present: dict[str | None, set[str]] = {s: set() for s in sources if self._was_deleted(s)}
        for file in self._files.values():
            if file.whole:
                ids = {document.id for document in file.documents}
                present[file.source] = ids | {qualified(id, file.source) for id in ids}
        return {
            id for id, d in stored.items() if d.source in present and id not in present[d.source]
        }

    def _was_deleted(self, source: str) -> bool:
        path = Path(source)
        if source in self._files or not reader_for(path) or self._folders.isdisjoint(path.parents):
            return False
        try:
            path.lstat()
        except (OSError, ValueError) as error:
            return isinstance(error, FileNotFoundError | NotADirectoryError)
        return False

    def _claim(self, file: File, owners: dict[str, str | None]) -> list[Document]:
        """An id stays with the source that had it first, and a record keeps the id it was given."""
        clashes = {
            document.id
            for document in file.documents
            if owners.get(document.id, file.source) != file.source
            or qualified(document.id, file.source) in owners
        }
        documents = set_apart(file, clashes, self._report)
        owners.update((document.id, file.source) for document in documents)
        return documents


def sync(index: HybridIndex, paths: PathName | Iterable[PathName], **options: Any) -> Changes:
    """Add what is new, replace what has changed, and delete what has gone from these paths.

    The options are those of `load`. A file that cannot be read in full loses nothing, and neither
    does a source that is missing or not named.
    """
    return Sources(paths, **options).write(index)


def remove(index: HybridIndex, path: PathName) -> int:
    """Delete the documents of a file or folder, which need not exist, and say how many."""
    [ids] = ids_under(index, [path])
    return index.delete(ids)


def ids_under(index: HybridIndex, paths: Iterable[PathName]) -> list[list[str]]:
    """For each file or folder, the ids of its documents. The index is read once."""
    roots = [absolute(path).parts for path in paths]
    by_source = defaultdict[str, list[str]](list)
    for document in index:
        by_source[document.source or ""].append(document.id)
    found: dict[tuple[str, ...], list[str]] = {root: [] for root in roots}
    for source, ids in by_source.items():
        parts = Path(source).parts
        for root in found.keys() & (parts[: end + 1] for end in range(len(parts))):
            found[root] += ids
    return [found[root] for root in roots]
