"""The terms of many texts at once, as numbers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.analysis.analyzer import Analyzer
from hybrid_rag.analysis.folding import fold
from hybrid_rag.analysis.scripts import BREAKS

MOST_CHUNKS = 1_000_000  # that are remembered
_BLANKED = bytes.maketrans(BREAKS.encode(), b" " * len(BREAKS))


class Vocabulary(defaultdict[str, int]):
    """Numbers terms as they come. It only grows, so every later state can share it."""

    def __init__(self, terms: Sequence[str] = ()) -> None:
        super().__init__(self.__len__, zip(terms, count()))

    def numbers(self, terms: Iterable[str]) -> NDArray[np.uint32]:
        return np.fromiter(map(self.__getitem__, terms), np.uint32)


class Tokens(NamedTuple):
    """Every occurrence of a term, in no order."""

    terms: NDArray[np.uint32]
    texts: NDArray[np.int64]  # the place of the text that it is in


class Numbering:
    """Analyses each distinct chunk once. It is kept for one write, as it grows large."""

    def __init__(self, analyzer: Callable[[str], Sequence[str]], vocabulary: Vocabulary) -> None:
        self._analyzer, self.vocabulary = analyzer, vocabulary
        self._forget()

    def _forget(self) -> None:
        self._chunks = Vocabulary()  # chunk n has the terms from `_starts[n]` to `_starts[n + 1]`
        self._starts, self._terms = np.zeros(1, np.int64), np.zeros(0, np.uint32)

    def __call__(self, texts: Sequence[str]) -> Tokens:
        analyzer = self._analyzer
        if type(analyzer) is not Analyzer:
            return self._tokens(map(analyzer, texts))
        folded = [*map(fold, texts)]
        chunked = self._by_chunk([text.encode() for text in folded], analyzer)
        spanning = self._tokens(map(analyzer.spanning_terms, folded))
        if not len(spanning.terms):
            return chunked
        return Tokens(
            np.append(chunked.terms, spanning.terms), np.append(chunked.texts, spanning.texts)
        )

    def _by_chunk(self, texts: Sequence[bytes], analyzer: Analyzer) -> Tokens:
        from hybrid_rag.lexical import cutting

        ends = np.cumsum([len(text) + 1 for text in texts], dtype=np.int64)
        data = np.frombuffer(b" ".join([*texts, b""]).translate(_BLANKED), np.uint8)
        chunks, places, packed = cutting.cut(data, ends, hash("seed"))
        distinct, known = str(packed, "utf-8").split(" "), len(self._starts) - 1
        if len(self._chunks) > min(known, MOST_CHUNKS):  # too many, or a call was interrupted
            self._forget()
            known = 0
        numbers = self._chunks.numbers(distinct)
        new = [distinct[i] for i in np.flatnonzero(numbers >= known).tolist()]
        terms, owners = self._tokens(map(analyzer.chunk_terms, new))
        self._terms = np.append(self._terms, terms)
        sizes = np.bincount(owners, minlength=len(new))
        self._starts = np.append(self._starts, self._starts[-1] + np.cumsum(sizes))
        return Tokens(*cutting.expand(numbers[chunks], places, self._starts, self._terms))

    def _tokens(self, analysed: Iterable[Sequence[str]]) -> Tokens:
        sizes = list[int]()

        def counted(terms: Sequence[str]) -> Sequence[str]:
            sizes.append(len(terms))
            return terms

        terms = self.vocabulary.numbers(chain.from_iterable(map(counted, analysed)))
        return Tokens(terms, np.arange(len(sizes)).repeat(sizes))
