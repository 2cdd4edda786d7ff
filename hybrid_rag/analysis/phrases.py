"""Finds given phrases in a text, whatever their spacing, letter case and inflection."""

from collections.abc import Callable, Iterable
from functools import lru_cache

import regex

from hybrid_rag.analysis.scripts import LETTER

_ATOM = regex.compile(rf"{LETTER}+|\S", regex.V1)


class Phrases:
    """Custom words and synonyms: each (phrase, term) adds the term wherever the phrase stands."""

    def __init__(self, phrases: Iterable[tuple[str, str]], stem: Callable[[str], str]) -> None:
        self._stem = lru_cache(maxsize=100_000)(stem)
        self._terms: dict[tuple[str, ...], dict[str, None]] = {}
        self._lengths: dict[str, dict[int, None]] = {}  # of the phrases that start with an atom
        for phrase, term in phrases:
            atoms = self._atoms(phrase)
            self._terms.setdefault(atoms, {})[term] = None
            self._lengths.setdefault(atoms[0], {})[len(atoms)] = None

    def terms(self, text: str) -> list[str]:
        if not self._terms:
            return []
        atoms = self._atoms(text)
        return [
            term
            for start, atom in enumerate(atoms)
            for length in self._lengths.get(atom, ())
            if start + length <= len(atoms)
            for term in self._terms.get(atoms[start : start + length], ())
        ]

    def _atoms(self, text: str) -> tuple[str, ...]:
        return tuple(map(self._stem, _ATOM.findall(text)))
