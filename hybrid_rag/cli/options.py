"""What commands share: options and exit codes."""

from pathlib import Path
from typing import Annotated

from typer import Option

FAILED = 1
INCOMPLETE = 3


IndexFolder = Annotated[
    Path,
    Option("--index", "-i", metavar="DIR", envvar="HYBRID_RAG_INDEX", help="The index's folder."),
]
Filters = Annotated[
    list[str] | None,
    Option(
        "--filter",
        "-f",
        metavar="CONDITION",
        help="Such as 'year>=2020', tags=nlp, authors~chen, or JSON. May be repeated.",
    ),
]
Rerank = Annotated[bool, Option("--rerank", help="Rerank with a cross-encoder.")]
Reranker = Annotated[str | None, Option(metavar="MODEL", help="Rerank with this model or folder.")]
Encoding = Annotated[str, Option(metavar="NAME", help="The files' encoding, such as gb18030.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for other programs.")]
