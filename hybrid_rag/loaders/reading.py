"""Reads files and folders, and reports each thing that it cannot read with its place."""

import hashlib
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from hybrid_rag.arguments import strings
from hybrid_rag.documents import Document
from hybrid_rag.errors import InputError, InputTypeError
from hybrid_rag.loaders.formats import READERS, files_in, reader_for
from hybrid_rag.loaders.problems import LoadError, LoadWarning, NotDocumentsError, Report, strict
from hybrid_rag.loaders.source import READ_ERRORS, Source
from hybrid_rag.text import to_bytes

PathName = str | PathLike[str]


@dataclass
class File:
    """What could be read of one file. No two of its documents have the same id."""

    source: str
    documents: list[Document] = field(default_factory=list)
    whole: bool = True  # whether a document that is absent from here is absent from the file


def load(
    path: PathName,
    *,
    encoding: str = "utf-8",
    text_fields: Iterable[str] = (),
    id_field: str | None = None,
    report: Report = strict,
) -> Iterator[Document]:
    """The documents of a file or folder, each with its own id and its file's path as `source`.

    `text_fields` and `id_field` name the columns of a table, or the keys of JSON records, where
    the usual names do not apply. What cannot be read raises a `LoadError`; pass a function as
    `report` to be given each problem, and to carry on with the rest.
    """
    taken: set[str] = set()
    for file in read(source_at(path, encoding, text_fields, id_field), report):
        clashes = {document.id for document in file.documents} & taken
        taken.update(document.id for document in file.documents)
        yield from set_apart(file, clashes, report)


def absolute(path: PathName) -> Path:
    """The one spelling of a path, whatever the working directory."""
    if not isinstance(path, str | PathLike):
        raise InputTypeError(f"Expected the path of a file or folder, not a {type(path).__name__}.")
    if path == "":
        raise LoadError("The path is empty; the current folder is '.'.")
    try:
        return Path(path).expanduser().resolve()
    except (OSError, RuntimeError, ValueError) as error:
        raise LoadError(f"{path}: {error}") from None


def source_at(
    path: PathName, encoding: str, text_fields: Iterable[str], id_field: str | None
) -> Source:
    return Source(absolute(path), encoding, tuple(strings(text_fields, "text_fields")), id_field)


def read(source: Source, report: Report) -> Iterator[File]:
    if not is_folder(source.path):
        yield _read_file(source, report, named=True)
        return
    for path in files_in(source.path, report):
        yield _read_file(replace(source, path=path), report, named=False)


def is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:
        return False


def _read_file(source: Source, report: Report, named: bool) -> File:
    file, seen = File(str(source.path)), Counter[str]()
    for place, found in _attempts(source):
        where = ", ".join(filter(None, [file.source, place]))
        if isinstance(found, Document):
            document = found.under(file.source)
            id = unique = document.id
            while seen[unique]:
                seen[id] += 1
                unique = f"{id}#{seen[id]}"
            seen[unique] += 1
            if unique != id and id == found.id:  # the file's own id, rather than a hash
                report(LoadWarning(f"{where}: the id {id!r} is repeated, so this is {unique!r}."))
            file.documents.append(document if unique == id else replace(document, id=unique))
        elif isinstance(found, LoadWarning):
            report(LoadWarning(f"{where}: {found}"))
        else:
            file.whole = False
            foreign = isinstance(found, NotDocumentsError) and not named
            report(LoadWarning(f"{where}: {found}") if foreign else LoadError(f"{where}: {found}"))
    if name := _unsearched_field(file.documents):
        advice = f"To search {name!r} too, name it with --text-field (text_fields= in Python)."
        report(LoadWarning(f"{file.source}: only titles are searched. {advice}"))
    return file


def _unsearched_field(documents: list[Document]) -> str | None:
    """Where no record has a text, a field that is long enough to have been meant as one."""
    if any(document.body for document in documents):
        return None
    fields = (field for document in documents for field in document.metadata.items())
    long = (name for name, value in fields if isinstance(value, str) and len(value) > 80)
    return next((name for name in long if name not in ("url", "publication")), None)


def _attempts(source: Source) -> Iterator[tuple[str, Document | Exception]]:
    """Each record's place with its document or its fault. The file's own fault comes last."""
    try:
        if not stat.S_ISREG(source.path.stat().st_mode):
            raise NotDocumentsError("not a regular file.")
        if (reader := reader_for(source.path)) is None:
            raise LoadError(f"this kind of file is not read. These are: {' '.join(READERS)}.")
        for place, make in reader(source):
            try:
                yield place, make if isinstance(make, Exception) else make()
            except (InputError, LoadWarning, RecursionError) as error:
                yield place, error
    except (InputError, RecursionError) as error:
        yield "", error
    except READ_ERRORS as error:
        yield "", LoadError(f"{getattr(error, 'strerror', None) or error}.")


def qualified(id: str, source: str) -> str:
    """The id that a record takes when another source has its own."""
    return f"{id}@{hashlib.sha256(to_bytes(source)).hexdigest()[:8]}"


def set_apart(file: File, clashes: set[str], report: Report) -> list[Document]:
    """The file's documents, with `qualified` ids in place of these."""
    if clashes:
        report(
            LoadWarning(
                f"{file.source}: another source has {len(clashes):,} of its ids, so here "
                f"{min(clashes)!r} is {qualified(min(clashes), file.source)!r}, and so on."
            )
        )
    return [
        replace(document, id=qualified(document.id, file.source))
        if document.id in clashes
        else document
        for document in file.documents
    ]
