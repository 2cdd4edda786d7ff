"""Text to terms."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from hybrid_rag.analysis import scripts
from hybrid_rag.analysis.chinese import Chinese, read_dictionary
from hybrid_rag.analysis.citations import citations
from hybrid_rag.analysis.folding import fold
from hybrid_rag.analysis.phrases import Phrases
from hybrid_rag.analysis.stopwords import ENGLISH
from hybrid_rag.analysis.words import Words, snowball_language
from hybrid_rag.arguments import DEFAULT, Default, listed, strings
from hybrid_rag.errors import InputTypeError

_SIMPLE = re.compile(r'[("]?([A-Za-z0-9]++(?:[-._][A-Za-z0-9]++)*+)[.,;:)"?]*')
_PAUSE = "，"  # folding leaves none of these in a text


class Analyzer:
    """Turns mixed Chinese and English text into terms; call it on a text to see them.

    `language` names the Snowball stemmer, or None for no stemming. `words` is a list, or a jieba
    dictionary file; each becomes one term, besides its parts. `synonyms` is a list of groups.
    `stopwords` defaults to a list for English and none otherwise. `segmenter` is your own
    `jieba.Tokenizer`, which is only read.
    """

    def __init__(
        self,
        *,
        language: str | None = "english",
        words: Iterable[str] | Mapping[str, int | None] | str | PathLike[str] = (),
        synonyms: Iterable[Iterable[str]] = (),
        stopwords: Iterable[str] | Default | None = DEFAULT,
        segmenter: Any = None,
    ) -> None:
        if segmenter is not None and not hasattr(segmenter, "cut_for_search"):
            raise InputTypeError(f"segmenter must be a jieba.Tokenizer, not {segmenter!r}.")
        self.language = snowball_language(language) if language else None
        self.words = _custom_words(words)
        if isinstance(synonyms, Mapping):
            raise InputTypeError("synonyms is a list of groups: [['k8s', 'kubernetes'], ...].")
        self.synonyms = [
            _phrases(group, "Each group of synonyms") for group in listed(synonyms, "synonyms")
        ]
        if stopwords is DEFAULT:
            stopwords = ENGLISH if self.language == "english" else ()
        self.stopwords = frozenset(
            word.casefold() for word in _phrases(stopwords or (), "stopwords")
        )
        self.segmenter = segmenter

        # jieba learns the words that it could cut; the rest are looked for in the text.
        taught = {
            w: n for w, n in self.words.items() if not segmenter and scripts.ALL_HAN.fullmatch(w)
        }
        self._chinese = Chinese(taught, segmenter)
        self._words = Words(self.language, self.stopwords)
        self._stopped = {word for word in self.stopwords if not word.isascii()}  # such as 的
        self._chunks, self._atoms = Memo(self.chunk_terms), Memo(self._chunk_atoms)
        sought = [
            (word, word.casefold())
            for word in self.words
            if word not in taught and word.casefold() not in self.chunk_terms(word)
        ]
        # A group is one more term, so the word that was typed counts above its synonyms.
        heads = Counter(group[0].casefold() for group in self.synonyms if group)
        for group in filter(None, self.synonyms):
            name = group[0] if heads[group[0].casefold()] == 1 else "=".join(group)
            sought += [(word, f"={name.casefold()}") for word in group]
        self._phrases = Phrases(sought, self._words.stem, self.stopwords)

    def __call__(self, text: str) -> list[str]:
        if not isinstance(text, str):
            raise InputTypeError(f"An analyzer takes a string, not a {type(text).__name__}.")
        text = fold(text)
        terms = list(chain.from_iterable(map(self._chunks.__getitem__, text.split())))
        return terms + self.spanning_terms(text)

    def spanning_terms(self, text: str) -> list[str]:
        """Those of a folded text that may reach across its spaces."""
        return citations(text) + self._phrases.terms(text)

    def chunk_terms(self, chunk: str) -> list[str]:
        """Those of a part of a folded text, between two spaces."""
        if simple := _SIMPLE.fullmatch(chunk):  # most are, and RUN is slow
            return self._words.terms(simple[1])
        terms: list[str] = []
        for chinese, unspaced, word, emoji in scripts.RUN.findall(chunk):
            if chinese:
                terms += self._chinese.terms(chinese)
            elif word:
                terms += self._words.terms(word)
            else:
                terms += scripts.ngrams(unspaced or emoji)
        return [term for term in terms if term not in self._stopped] if self._stopped else terms

    def stem(self, word: str) -> str:
        return self._words.stem(word)

    def whole(self, text: str) -> str | None:
        """The term for all of a text that is one word or identifier, and no stop word."""
        match scripts.RUN.findall(fold(text)):
            case [(_, _, word, _)] if word:
                return next(iter(self._chunks[word]), None)
        return None

    def atoms(self, text: str) -> list[str]:
        """What a phrase is made of, in order: words' stems, stop words too, and characters."""
        text = fold(text)
        chunks = text.split() if text.isascii() else scripts.PAUSE.sub(f" {_PAUSE} ", text).split()
        return list(chain.from_iterable(map(self._atoms.__getitem__, chunks)))

    def implied(self, phrase: str) -> list[str]:
        """The terms that a text has if it has this phrase, however its words are cut."""
        terms, runs = set(self(phrase)), scripts.RUN.findall(fold(phrase))
        pairs = (run[i : i + 2] for _, run, _, _ in runs for i in range(len(run) - 1))
        atoms = (a for a in self.atoms(phrase) if not scripts.UNSPACED.match(a))
        return [t for t in dict.fromkeys([*atoms, *pairs]) if t in terms and t not in self._stems]

    @cached_property
    def _stems(self) -> frozenset[str]:
        """Of the stop words: a text may have such a stem and lack the term."""
        return frozenset(map(self.stem, self.stopwords))

    def _chunk_atoms(self, chunk: str) -> list[str]:
        if chunk == _PAUSE:
            return [chunk]
        return [
            atom
            for chinese, unspaced, word, emoji in scripts.RUN.findall(chunk)
            for atom in (self._words.parts(word) if word else chinese or unspaced or emoji)
        ]

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments, as JSON, that make an equal analyzer; a segmenter is not among them."""
        return {
            "language": self.language,
            "words": self.words,
            "synonyms": self.synonyms,
            "stopwords": sorted(self.stopwords),
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.settings, _portable(self.segmenter))

    def __repr__(self) -> str:
        counts = f"{len(self.words)} words, {len(self.synonyms)} synonym groups"
        return f"<Analyzer language={self.language!r}, {counts}>"


class Memo(dict[str, list[str]]):
    """The terms of each chunk between spaces: most chunks recur, so most are analysed once."""

    MOST = 200_000

    def __init__(self, analyze: Callable[[str], list[str]]) -> None:
        self._analyze = analyze

    def __missing__(self, chunk: str) -> list[str]:
        terms = self._analyze(chunk)
        if len(chunk) <= (40 if chunk.isascii() else 12):
            if len(self) >= self.MOST:
                self.clear()
            self[chunk] = terms
        return terms


def _phrases(phrases: Iterable[str], name: str) -> list[str]:
    return list(filter(None, (" ".join(fold(text).split()) for text in strings(phrases, name))))


def _custom_words(words: Any) -> dict[str, int | None]:
    if isinstance(words, str | PathLike):
        words = read_dictionary(Path(words))
    if not isinstance(words, Mapping):
        words = dict.fromkeys(strings(words, "words"))
    return {clean: count for word, count in words.items() for clean in _phrases([word], "words")}


def _portable(segmenter: Any) -> Any:
    """A jieba.Tokenizer holds a lock, so it travels as its class and its other attributes."""
    if segmenter is None:
        return None
    return type(segmenter), {key: value for key, value in vars(segmenter).items() if key != "lock"}


def _restore(settings: dict[str, Any], portable: Any) -> Analyzer:
    segmenter = None
    if portable is not None:
        segmenter = portable[0]()
        vars(segmenter).update(portable[1])
    return Analyzer(**settings, segmenter=segmenter)
