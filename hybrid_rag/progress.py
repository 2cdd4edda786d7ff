"""A progress bar for long work, in a terminal or a notebook."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")

QUIET_SECONDS = 1.0
_nested = ContextVar("nested", default=False)


def in_batches(
    items: Sequence[Item], size: int, label: str, *, slow: bool = False
) -> Iterator[Sequence[Item]]:
    """Slices of `items`. A bar appears once the loop over them has proved `slow`, or is said to be.

    Only the outermost loop shows one, and only where somebody watches: never in a log.
    """
    if len(items) <= size:
        yield from [items] if len(items) else []
        return
    nested, started, bar = _nested.get(), time.monotonic(), None
    _nested.set(True)
    try:
        for start in range(0, len(items), size):
            slow = slow or time.monotonic() - started >= QUIET_SECONDS
            if slow and bar is None and not nested:
                bar = _bar(label, start, len(items))
            yield (batch := items[start : start + size])
            if bar is not None:
                bar.update(len(batch))
    finally:
        _nested.set(nested)
        if bar is not None:
            bar.close()


def _bar(label: str, done: int, total: int) -> Any:
    # The text bar renders in notebooks too, and needs no widgets. None means "if a terminal".
    from tqdm import tqdm

    disable = False if "ipykernel" in sys.modules else None
    return tqdm(desc=label, initial=done, total=total, unit="", disable=disable)
