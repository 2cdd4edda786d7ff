"""Where caches go, and how they are written."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

ABANDONED_SECONDS = 600


def cache_folder() -> Path:
    """The user's cache of model graphs: `HYBRID_RAG_CACHE`, or the platform's usual place."""
    from platformdirs import user_cache_dir

    return Path(os.environ.get("HYBRID_RAG_CACHE") or user_cache_dir("hybrid-rag"))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that readers see whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _sweep(path.parent)
    partial = path.with_name(f"{path.name}.{secrets.token_hex(8)}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _sweep(folder: Path) -> None:
    """Remove the partial files of writers that were killed."""
    for partial in folder.glob("*.partial"):
        with suppress(OSError):
            if time.time() - partial.stat().st_mtime > ABANDONED_SECONDS:
                partial.unlink()
