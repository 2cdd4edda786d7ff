"""Finds given phrases in a text, whatever their spaces, hyphens, letter case and inflection."""

from collections.abc import Callable, Container, Iterable
from functools import lru_cache

import regex

from hybrid_rag.analysis.scripts import LETTER

_ATOM = regex.compile(rf"{LETTER}+|[^\s\-]", regex.V1)


class Phrases:
    """Custom words and synonyms: each (phrase, term) adds the term wherever the phrase stands."""

    def __init__(
        self,
        phrases: Iterable[tuple[str, str]],
        stem: Callable[[str], str],
        stopwords: Container[str],
    ) -> None:
        self._stem = lru_cache(maxsize=100_000)(stem)
        self._capitals: dict[str, dict[str, None]] = {}  # IT and WHO, which are not "it" and "who"
        self._terms: dict[tuple[str, ...], dict[str, None]] = {}
        self._lengths: dict[str, dict[int, None]] = {}  # of the phrases that start with an atom
        for phrase, term in phrases:
            if phrase.isupper() and phrase.casefold() in stopwords:
                self._capitals.setdefault(phrase, {})[term] = None
            elif atoms := tuple(map(self._stem, _ATOM.findall(phrase))):
                self._terms.setdefault(atoms, {})[term] = None
                self._lengths.setdefault(atoms[0], {})[len(atoms)] = None

    def terms(self, text: str) -> list[str]:
        """Overlapping phrases of one term, as "New York" and "New York City" are, give it once."""
        if not (self._terms or self._capitals):
            return []
        written = _ATOM.findall(text)
        atoms, ends = tuple(map(self._stem, written)), dict[str, int]()
        found = [term for word in written for term in self._capitals.get(word, ())]
        for start, atom in enumerate(atoms):
            for length in self._lengths.get(atom, ()):
                for term in self._terms.get(atoms[start : start + length], ()):
                    if start >= ends.get(term, 0):
                        found.append(term)
                    ends[term] = max(ends.get(term, 0), start + length)
        return found
