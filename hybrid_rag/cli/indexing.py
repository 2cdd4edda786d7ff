"""`index`, `remove` and `info`: what an index holds."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from hybrid_rag.analysis import Analyzer
from hybrid_rag.cli import terminal
from hybrid_rag.cli.opening import is_index, open_existing
from hybrid_rag.cli.options import FAILED, INCOMPLETE, AsJson, Encoding, IndexFolder
from hybrid_rag.display.terminal import line
from hybrid_rag.errors import InputError
from hybrid_rag.index import HybridIndex

MOST_ERRORS = 20

Paths = Annotated[list[str], Argument(metavar="SOURCE...", help="Files and folders.")]


def index(
    paths: Paths,
    folder: IndexFolder,
    embedder: Annotated[
        str | None,
        Option(metavar="MODEL", help="A model's name or folder, or 'none' for keywords alone."),
    ] = None,
    language: Annotated[
        str | None, Option(metavar="NAME", help="The language to stem, such as german.")
    ] = None,
    encoding: Encoding = "utf-8",
    text_field: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A CSV column or JSON key to search. May be repeated."),
    ] = None,
    id_field: Annotated[
        str | None, Option(metavar="NAME", help="The column or key that holds ids.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Create an index, or bring it up to date.

    Reads Markdown, text, JSON Lines, CSV, zotero.sqlite, CSL JSON, BibTeX and RIS. Only new and
    changed text is embedded. What has gone from a source is removed; a source that is missing,
    unreadable or not named loses nothing. The index remembers its embedder and language.
    """
    from hybrid_rag.loaders import LoadError, LoadWarning, Sources

    errors: list[LoadError] = []

    def report(problem: LoadError | LoadWarning) -> None:
        if isinstance(problem, LoadWarning):
            terminal.tell(f"note: {problem}")
            return
        errors.append(problem)
        if len(errors) <= MOST_ERRORS:
            terminal.tell(f"error: {problem}")
        elif len(errors) == MOST_ERRORS + 1:
            terminal.tell("There are more errors, which --json lists.")

    sources = Sources(
        paths, encoding=encoding, text_fields=text_field or (), id_field=id_field, report=report
    )
    if not sources and not is_index(folder):
        raise InputError("No documents were found, so no index was made.")
    settings: dict[str, Any] = {}
    if embedder is not None:
        settings["embedder"] = None if embedder.lower() == "none" else embedder
    if language is not None:
        settings["analyzer"] = _analyzer(folder, language)
    with HybridIndex(folder, **settings) as opened:
        counts, total = asdict(sources.write(opened)), len(opened)
    if as_json:
        terminal.print_json({**counts, "documents": total, "errors": list(map(str, errors))})
    else:
        summary = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        print(line(f"{summary}. Documents in {folder}: {total:,}."))
    if errors:
        terminal.tell(
            f"Errors: {len(errors):,}. Nothing was removed from the index because of them."
        )
        raise Exit(INCOMPLETE if sources else FAILED)


def _analyzer(folder: Path, language: str) -> Analyzer:
    """For this language, with any words and synonyms that the index has already."""
    settings: dict[str, Any] = {}
    if is_index(folder):
        with open_existing(folder) as opened:
            settings = getattr(opened.analyzer, "settings", {})
    return Analyzer(**{**settings, "language": language})


def remove(paths: Paths, folder: IndexFolder) -> None:
    """Take sources out of an index.

    The files themselves are left alone, and need not exist any more.
    """
    from hybrid_rag.loaders.syncing import ids_under

    with open_existing(folder, writable=True) as opened:
        found = dict(zip(paths, ids_under(opened, paths), strict=True))
        removed = opened.delete(id for ids in found.values() for id in ids)
        print(f"{removed:,} removed. Documents left: {len(opened):,}.")
    if unknown := [path for path, ids in found.items() if not ids]:
        raise InputError(f"The index has nothing from {', '.join(unknown)}; see info --sources.")


def info(
    folder: IndexFolder,
    sources: Annotated[
        bool, Option("--sources", help="List each source with its number of documents.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show an index's size and settings."""
    with open_existing(folder) as opened:
        facts = opened.info()
        counts = dict(sorted(Counter(d.source or "" for d in opened).items())) if sources else {}
    if as_json:
        terminal.print_json(facts | {"sources": counts} if sources else facts)
        return
    terminal.print_rows((name, "none" if f in (None, {}) else f) for name, f in facts.items())
    if counts:
        print()
        terminal.print_rows((count, source or "no source") for source, count in counts.items())
