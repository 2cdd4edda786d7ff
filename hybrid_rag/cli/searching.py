"""`search`: one query, or a prompt."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

from typer import Argument, Option

from hybrid_rag.cli import conditions, hits, terminal
from hybrid_rag.cli.options import (
    AsJson,
    Filters,
    Fusion,
    IndexFolder,
    Mode,
    Rerank,
    Reranker,
    open_existing,
)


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
        bool, Option("--explain", help="Show each stage's rank and score for each hit.")
    ] = False,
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
            found = index.search(query, k, **options)
            if as_json:
                terminal.print_json(hits.as_json(found))
            elif found:
                hits.show(found, explain)
            else:
                terminal.tell("No hits.")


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
