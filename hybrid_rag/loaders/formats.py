"""Which reader takes which file, and which of a folder's files are read."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from hybrid_rag.loaders import bibtex, json_files, notes, ris, tables, zotero
from hybrid_rag.loaders.problems import LoadError, LoadWarning, Report
from hybrid_rag.loaders.source import Entry, Source, plain_name

Reader = Callable[[Source], Iterator[Entry]]

READERS: dict[str, Reader] = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), notes.read_markdown),
    **dict.fromkeys((".txt", ".text", ".rst"), notes.read_text),
    **dict.fromkeys((".jsonl", ".ndjson"), json_files.read_lines),
    ".json": json_files.read_list,
    **dict.fromkeys((".csv", ".tsv"), tables.read),
    **dict.fromkeys((".bib", ".bibtex", ".biblatex"), bibtex.read),
    ".ris": ris.read,
    ".sqlite": zotero.read,
}
_GENERATED = {"node_modules", "__pycache__", "__MACOSX"}


def reader_for(path: Path) -> Reader | None:
    return READERS.get(plain_name(path).suffix.lower())


def files_in(folder: Path, report: Report) -> Iterator[Path]:
    """The readable kinds of file at any depth, in order. Links may lead anywhere: none is taken."""

    def unreadable(error: OSError) -> None:
        report(LoadError(f"{error.filename}: {error.strerror}."))

    passed: Counter[str] = Counter()
    for parent, folders, files in os.walk(folder, onerror=unreadable):
        ignored = _ignored(folders, files)
        subfolders = set(folders) - ignored
        folders[:] = sorted(subfolders)
        for name in sorted({*subfolders, *files} - ignored):
            path, plain = Path(parent, name), plain_name(Path(name))
            # Unlike Path's tests, these leave a denied file for its reader to report.
            if os.path.islink(path):  # noqa: PTH114
                passed["links"] += 1
            elif name in subfolders:
                continue
            elif reader_for(path) is None or (plain.suffix == ".sqlite" and plain.stem != "zotero"):
                passed[plain.suffix.lower() or "without a suffix"] += 1
            else:
                yield path
    if passed:
        kinds = ", ".join(f"{count} {kind}" for kind, count in passed.most_common(8))
        report(LoadWarning(f"{folder}: passed over files of other kinds: {kinds}."))


def _ignored(folders: list[str], files: list[str]) -> set[str]:
    """Hidden and generated names, an index's own files, and a BEIR set's queries and judgements."""
    names = {*folders, *files}
    ignored = {name for name in names if name.startswith((".", "~$"))} | _GENERATED
    if "index.sqlite" in files:
        ignored |= {"cache", *(name for name in files if name.startswith("index.sqlite"))}
    if any(name.startswith("corpus.jsonl") for name in files):
        ignored |= {name for name in names if name.startswith(("queries.jsonl", "qrels"))}
    return ignored
