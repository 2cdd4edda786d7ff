"""The list of commands, and how a failure ends the process."""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from hybrid_rag.cli import evaluating, indexing, searching, terminal
from hybrid_rag.cli.options import FAILED
from hybrid_rag.errors import HybridRagError

app = typer.Typer(
    help="Search your documents by keywords and by meaning, in Chinese and English.",
    epilog="Exit codes: 0 done, 1 failed, 2 wrong usage, 3 done but for some unreadable input.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(indexing.index)
app.command()(searching.search)
app.command()(indexing.info)
app.command()(indexing.remove)
app.command("eval")(evaluating.evaluate)
app.command()(evaluating.tune)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"hybrid-rag {version('hybrid-rag')}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """The options that go before a command."""


def main(arguments: Sequence[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # the terminal may not be able to show Chinese
    try:
        app(arguments, prog_name="hybrid-rag")
    except (HybridRagError, OSError) as error:
        terminal.tell(f"error: {error}")
        sys.exit(FAILED)
