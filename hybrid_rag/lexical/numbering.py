"""Terms as numbers."""

from array import array
from collections.abc import Callable, Iterable, Sequence

from hybrid_rag.analysis.analyzer import Analyzer, Memo


class Vocabulary(dict[str, int]):
    """Numbers terms as they come. It only grows, so every later state can share it."""

    def __missing__(self, term: str) -> int:
        number = self[term] = len(self)
        return number

    def packed(self, terms: Iterable[str]) -> bytes:
        """Their numbers, in four bytes each."""
        return array("I", [self[term] for term in terms]).tobytes()


class Numbering:
    """Gives the packed numbers of a text's terms. It is kept for one write.

    A chunk that has been seen costs one lookup, and its terms are never made again.
    """

    def __init__(self, analyzer: Callable[[str], Sequence[str]], vocabulary: Vocabulary) -> None:
        self._analyzer, self.vocabulary = analyzer, vocabulary
        if type(analyzer) is Analyzer:
            self._chunks = Memo(lambda c: vocabulary.packed(analyzer.chunk_terms(c)), 1_000_000)

    def __call__(self, text: str) -> bytes:
        if type(self._analyzer) is not Analyzer:
            return self.vocabulary.packed(self._analyzer(text))
        chunks, phrases = self._analyzer.chunks(text)
        packed = b"".join(map(self._chunks.__getitem__, chunks))
        return packed + self.vocabulary.packed(phrases) if phrases else packed
