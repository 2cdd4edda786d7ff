"""`search`: one query, or a prompt."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from itertools import islice
from typing import Annotated, Any

from typer import Argument, Option

from hybrid_rag.cli import conditions, terminal
from hybrid_rag.cli.opening import open_existing
from hybrid_rag.cli.options import AsJson, Filters, IndexFolder, Rerank, Reranker
from hybrid_rag.index import HybridIndex


class Mode(StrEnum):
    hybrid = "hybrid"
    bm25 = "bm25"
    dense = "dense"


class Fusion(StrEnum):
    auto = "auto"
    rrf = "rrf"
    linear = "linear"


def search(
    folder: IndexFolder,
    words: Annotated[
        list[str] | None,
        Argument(metavar="[QUERY]", help="Leave it out for a prompt that keeps the models loaded."),
    ] = None,
    k: Annotated[int, Option("-k", "--k", min=1, help="How many hits.")] = 10,
    filter: Filters = None,
    mode: Annotated[Mode, Option(help="Keywords (bm25), meaning (dense) or both.")] = Mode.hybrid,
    fusion: Annotated[
        Fusion | None, Option(help="How both are merged, if not as the index has stored.")
    ] = None,
    rerank: Rerank = False,
    reranker: Reranker = None,
    explain: Annotated[
        bool, Option("--explain", help="Show how each stage came by each hit's score.")
    ] = False,
    why: Annotated[
        str | None,
        Option(metavar="ID", help="Say why this document or file does or does not come back."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Search an index."""
    options: dict[str, Any] = {
        "filter": conditions.parse(filter or ()),
        "mode": mode.value,
        "fusion": fusion and fusion.value,
        "rerank": reranker or rerank,
    }
    with open_existing(folder) as index:
        for query in [" ".join(words)] if words else _prompt():
            if why is not None:
                _explain(index, query, why, k, options, as_json)
                continue
            found = index.search(query, k, **options)
            if as_json:
                terminal.print_json(found.to_dicts())
            elif found:
                terminal.show(found.table(explain=explain, limit=None))
            elif options["filter"] is not None and not index.count(options["filter"]):
                terminal.tell(f"No hits: no document passes the filter. {_keys(index)}")
            else:
                terminal.tell("No hits.")


def _explain(
    index: HybridIndex, query: str, id: str, k: int, options: dict[str, Any], as_json: bool
) -> None:
    """A note's id is its file's whole path."""
    from hybrid_rag.loaders.reading import absolute

    if id not in index and (path := absolute(id)).is_file():
        id = str(path)
    explanation = index.explain(query, id, k, **options)
    if as_json:
        terminal.print_json(explanation.to_dict())
    else:
        terminal.show(explanation.table())


def _keys(index: HybridIndex) -> str:
    keys = {key: None for document in islice(index, 1000) for key in document.metadata}
    return f"Keys in use: {', '.join(islice(keys, 20)) or 'none'}."


def _prompt() -> Iterator[str]:
    """Queries that are typed, or piped in one to a line."""
    typed = sys.stdin.isatty() and sys.stdout.isatty()
    if sys.stdin.isatty():
        terminal.tell("Type a query and press Enter. Ctrl-D or Ctrl-C leaves.")
        with suppress(ImportError):
            import readline  # noqa: F401  (gives input() editing and history)
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            if query := input("\nsearch> " if typed else "").strip():
                yield query
