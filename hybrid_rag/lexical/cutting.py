"""The compiled loops over the bytes of texts. Import this late: numba is slow to load."""

from typing import Any

import numpy as np

from hybrid_rag.lexical.compiling import Array, compiled

_STOP, _COMMA = b".,"


@compiled
def cut(data: Array, ends: Array, seed: int) -> tuple[Array, Array, Array]:
    """Cut UTF-8 texts, each of which ends in a space, at spaces and control characters.

    Gives each chunk's number and its text's place, and the distinct chunks with spaces after them.
    A chunk loses the full stop or comma at its end.
    """
    most = 0
    for at in range(1, len(data)):
        most += (data[at] <= 32) & (data[at - 1] > 32)
    bits = int(np.log2(most + 1)) + 2
    table = np.zeros(1 << bits, np.uint32)  # open addressing: a chunk's number, from 1
    chunks, places = np.empty(most, np.uint32), np.empty(most, np.int64)
    distinct, starts = np.empty(len(data), np.uint8), np.zeros(most + 1, np.int64)
    found, known, place, start = 0, 0, 0, 0
    digest = shorter = np.uint64(seed)
    for at in range(len(data)):
        if data[at] > 32:
            shorter, digest = digest, (digest ^ data[at]) * np.uint64(0x9E3779B97F4A7C15)
            continue
        size = at - start
        if size and (data[at - 1] == _STOP or data[at - 1] == _COMMA):
            size, digest = size - 1, shorter
        if size:
            slot = np.int64(digest >> np.uint64(64 - bits))
            while table[slot] and not _is_at(distinct, starts[table[slot] - 1], data, start, size):
                slot = (slot + 1) & len(table) - 1
            if not table[slot]:
                for i in range(size):
                    distinct[starts[known] + i] = data[start + i]
                distinct[starts[known] + size] = 32
                starts[known + 1] = starts[known] + size + 1
                known += 1
                table[slot] = known
            chunks[found], places[found] = table[slot] - 1, place
            found += 1
        start, digest = at + 1, np.uint64(seed)
        place += start == ends[place]
    return chunks[:found], places[:found], distinct[: starts[known]]


@compiled
def _is_at(distinct: Array, first: int, data: Array, start: int, size: int) -> Any:
    for i in range(size):
        if distinct[first + i] != data[start + i]:
            return False
    return distinct[first + size] == 32


@compiled
def expand(chunks: Array, places: Array, starts: Array, terms: Array) -> tuple[Array, Array]:
    """Put in each chunk's stead its terms, which begin at `starts[chunk]`."""
    total = 0
    for chunk in chunks:
        total += starts[chunk + 1] - starts[chunk]
    found, found_places, at = np.empty(total, np.uint32), np.empty(total, np.int64), 0
    for i, chunk in enumerate(chunks):
        for term in range(starts[chunk], starts[chunk + 1]):
            found[at], found_places[at] = terms[term], places[i]
            at += 1
    return found, found_places
