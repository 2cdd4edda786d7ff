"""Postings saved to a file, so that opening an index analyses nothing. Only ever a cache."""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from hybrid_rag.files import replacing
from hybrid_rag.lexical.numbering import Vocabulary
from hybrid_rag.lexical.postings import Postings
from hybrid_rag.lexical.segment import Segment

logger = logging.getLogger(__name__)

_ARRAYS = ("offsets", "rows", "counts", "lengths")


def save(path: Path, postings: Postings, stamp: Any) -> None:
    """Only live rows and their terms are written. `stamp` is JSON that `load` gets to check."""
    try:
        if not postings.segments:
            path.unlink(missing_ok=True)
            return
        [segment], words = postings.merged().segments, list(postings.vocabulary)
        header = json.dumps([stamp, [words[term] for term in segment.terms.tolist()]]).encode()
        arrays = {name: getattr(segment, name) for name in _ARRAYS}
        with replacing(path) as file:
            np.savez(file, header=np.frombuffer(header, np.uint8), live=postings.live, **arrays)
    except OSError as error:
        logger.info("Could not save the postings, so they will be built again: %s", error)


def load(path: Path, accept: Callable[[Any], bool]) -> Postings | None:
    """None if the file is missing, damaged, or has a stamp that is not accepted."""
    import zipfile

    def read(name: str) -> Any:
        with archive.open(f"{name}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # zipfile checks the CRC only at a member's end
                raise ValueError(f"{name} is longer than it says")
            return array

    try:
        with zipfile.ZipFile(path) as archive:
            stamp, words = json.loads(read("header").tobytes())
            if not accept(stamp):
                return None
            segment = Segment(0, np.arange(len(words)), *map(read, _ARRAYS))
            return Postings.of(Vocabulary(words), segment, read("live"))
    except Exception as error:  # damage shows as a dozen kinds of error
        logger.info("Building the postings from the database: %r", error)
        return None
