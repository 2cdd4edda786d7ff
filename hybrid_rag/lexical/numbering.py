"""The terms of many texts at once, as numbers."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.analysis.analyzer import Analyzer, Memo
from hybrid_rag.analysis.folding import fold


class Vocabulary(dict[str, int]):
    """Numbers terms as they come. It only grows, so every later state can share it."""

    def __missing__(self, term: str) -> int:
        number = self[term] = len(self)
        return number


class Tokens(NamedTuple):
    """Every occurrence of a term, in no order."""

    terms: NDArray[np.uint32]
    texts: NDArray[np.int64]  # the place of the text that it is in


class Numbering:
    """Analyses each distinct chunk once. It is kept for one write, as it grows large."""

    def __init__(self, analyzer: Callable[[str], Sequence[str]], vocabulary: Vocabulary) -> None:
        self._analyzer, self.vocabulary = analyzer, vocabulary
        if type(analyzer) is Analyzer:
            self._chunks = Memo(lambda chunk: self._packed(analyzer.chunk_terms(chunk)), 1_000_000)

    def __call__(self, texts: Sequence[str]) -> Tokens:
        analyzer = self._analyzer
        if type(analyzer) is not Analyzer:
            return _unpacked(self._packed(analyzer(text)) for text in texts)
        folded = [*map(fold, texts)]
        chunked = self._by_chunk([text.encode() for text in folded])
        spanning = _unpacked(
            self._packed(t) if t else b"" for t in map(analyzer.spanning_terms, folded)
        )
        if not len(spanning.terms):
            return chunked
        return Tokens(
            np.append(chunked.terms, spanning.terms), np.append(chunked.texts, spanning.texts)
        )

    def _by_chunk(self, texts: Sequence[bytes]) -> Tokens:
        from hybrid_rag.lexical import cutting

        ends = np.cumsum([len(text) + 1 for text in texts], dtype=np.int64)
        data = np.frombuffer(b" ".join([*texts, b""]), np.uint8)
        chunks, places, distinct = cutting.cut(data, ends, hash("seed"))
        known = _unpacked(map(self._chunks.__getitem__, str(distinct, "utf-8").split(" ")))
        starts = np.searchsorted(known.texts, np.arange(chunks.max(initial=0) + 2))
        return Tokens(*cutting.expand(chunks, places, starts, known.terms))

    def _packed(self, terms: Iterable[str]) -> bytes:
        return array("I", [*map(self.vocabulary.__getitem__, terms)]).tobytes()


def _unpacked(packed: Iterable[bytes]) -> Tokens:
    texts = list(packed)
    sizes = np.fromiter(map(len, texts), np.int64, len(texts)) // 4
    return Tokens(np.frombuffer(b"".join(texts), np.uint32), np.arange(len(texts)).repeat(sizes))
