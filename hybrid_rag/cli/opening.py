"""The index that a command works on."""

from pathlib import Path

from hybrid_rag.errors import StorageError
from hybrid_rag.index import HybridIndex
from hybrid_rag.stores.embedded.database import FILE_NAME


def is_index(folder: Path) -> bool:
    return (folder.expanduser() / FILE_NAME).exists()


def open_existing(folder: Path, *, writable: bool = False) -> HybridIndex:
    """Only `index` creates an index: a mistyped folder is an error everywhere else."""
    if not is_index(folder):
        raise StorageError(
            f"There is no index in {folder}. Make one: hybrid-rag index SOURCE --index {folder}"
        )
    return HybridIndex(folder, read_only=not writable)
