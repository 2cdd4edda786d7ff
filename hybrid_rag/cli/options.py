"""What commands share: options, exit codes, and opening the index."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from hybrid_rag.errors import StorageError
from hybrid_rag.index import HybridIndex
from hybrid_rag.stores.embedded.database import FILE_NAME

FAILED = 1
INCOMPLETE = 3


class Mode(StrEnum):
    hybrid = "hybrid"
    bm25 = "bm25"
    dense = "dense"


class Fusion(StrEnum):
    auto = "auto"
    rrf = "rrf"
    linear = "linear"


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


def is_index(folder: Path) -> bool:
    return (folder.expanduser() / FILE_NAME).exists()


def open_existing(folder: Path, *, writable: bool = False) -> HybridIndex:
    """Only `index` creates an index: a mistyped folder is an error everywhere else."""
    if not is_index(folder):
        raise StorageError(
            f"There is no index in {folder}. Make one: hybrid-rag index SOURCE --index {folder}"
        )
    return HybridIndex(folder, read_only=not writable)
