"""The terms that a misspelt word may stand for."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from string import ascii_lowercase

from hybrid_rag.analysis import scripts
from hybrid_rag.analysis.analyzer import Analyzer
from hybrid_rag.analysis.folding import fold

SHORTEST, LONGEST = 3, 40  # words; one edit turns a shorter one into too many others
SHORTEST_FOR_TWO = 8


def default_edits(word: str) -> int:
    return 1 if len(word) < SHORTEST_FOR_TWO else 2


def correctable(word: str) -> bool:
    """Only letters of a script with spaces. Never a code or a number: a near miss is a miss."""
    return SHORTEST <= len(word) <= LONGEST and bool(scripts.ALPHABETIC.fullmatch(fold(word)))


def distances(
    word: str, analyzer: Callable[[str], Sequence[str]], terms: Sequence[str], edits: int
) -> dict[str, int]:
    """Those of `terms` within so many edits of the word, a swap of neighbours being one edit.

    Terms are stems, and a typo in an ending hides the stem: "connectoin" is three edits from
    "connect". So the stems of all the word's one-edit variants count as one edit away.
    """
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    if isinstance(analyzer, Analyzer):
        own, near = analyzer.stem(fold(word)), _variant_stems(analyzer, fold(word).casefold())
    else:
        own, near = next(iter(analyzer(word)), word), frozenset()
    matches = process.extract(own, terms, scorer=OSA.distance, score_cutoff=edits, limit=None)
    found = {term: int(distance) for term, distance, _ in matches}
    found |= {term: min(found.get(term, 1), 1) for term in near.intersection(terms)}
    return {term: distance for term, distance in found.items() if term.isalpha()}


def variants(word: str) -> Iterator[str]:
    """Every word that is one deletion, swap, insertion or substitution away."""
    letters = {*ascii_lowercase, *word}
    for i in range(len(word) + 1):
        head, tail = word[:i], word[i:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in letters:
            yield head + letter + tail
            yield head + letter + tail[1:]


@lru_cache(maxsize=64)
def _variant_stems(analyzer: Analyzer, word: str) -> frozenset[str]:
    return frozenset(map(analyzer.stem, set(variants(word))))
