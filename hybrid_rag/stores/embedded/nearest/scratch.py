"""Temporary folders that go when their owner does, or, if it was killed, when the next is made."""

import os
import shutil
import sys
import tempfile
import time
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

PREFIX = "hybrid-rag-shard-"
_inherited: list[ExitStack] = []


class Scratch:
    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=PREFIX))
        self._cleanup = ExitStack()
        self._cleanup.callback(shutil.rmtree, self.path, ignore_errors=True)
        weakref.finalize(self, _remove, self._cleanup, os.getpid())
        if sys.platform != "win32":
            _hold(self.path, self._cleanup)
            for other in self.path.parent.glob(f"{PREFIX}*"):
                with suppress(OSError), ExitStack() as held:
                    if other.stat().st_mtime < time.time() - 10:  # its maker has had time to lock
                        _hold(other, held)
                        shutil.rmtree(other)

    def before_removal(self, action: Callable[[], object]) -> None:
        self._cleanup.callback(action)


def _hold(folder: Path, until: ExitStack) -> None:
    """Lock a folder, or raise if its owner still lives."""
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    until.callback(os.close, descriptor)
    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove(cleanup: ExitStack, process: int) -> None:
    if process == os.getpid():
        cleanup.close()
    else:
        _inherited.append(cleanup)  # dropping an open shard would flush into the parent's files
