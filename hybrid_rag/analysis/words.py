"""The terms of one word or identifier, in a script that has spaces."""

import re
import threading
from functools import lru_cache

import regex
import Stemmer

from hybrid_rag.analysis.folding import unaccented
from hybrid_rag.errors import InputError

MAX_TERM = 256  # longer runs are data, such as base64, and are known by their start

# Ever finer ways to cut an identifier. A dot between digits belongs to a number.
_CUTS = (
    re.compile(r"\.(?:(?!\d)|(?<!\d\.))"),
    re.compile(r"[-_']+"),
    regex.compile(
        r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})"  # get|User, HTTP|Server
        r"|(?<=[\p{L}\p{M}])(?=\d)|(?<=\d)(?=\p{L})|[+#]+"  # X|200|Pro, C|++
    ),
)
_SEPARATORS = re.compile(f"{_CUTS[0].pattern}|{_CUTS[1].pattern}")
_JOINERS = re.compile(r"(?<!\d)[-_.]+|[-_.]+(?!\d)")
_PROSE = regex.compile(r"[\p{L}\p{M}'-]+")
_GROUPED_NUMBER = regex.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_ISO_CODES = {"zh": "english", "chinese": "english"}  # mixed text: its Latin words are English


def snowball_language(language: str) -> str:
    """The name that Snowball knows a language by; ISO 639 codes work too."""
    name = _ISO_CODES.get(language.lower(), language.lower())
    try:
        Stemmer.Stemmer(name)
    except (KeyError, UnicodeError):
        known = ", ".join(Stemmer.algorithms())
        raise InputError(f"No stemmer for {language!r}. Pass None or one of: {known}.") from None
    return "english" if name in ("en", "eng") else name


def _trimmed(word: str) -> str:
    word = word[:MAX_TERM]
    return word[:-2] if word.endswith(("'s", "'S")) else word


def _is_prose(word: str) -> bool:
    return word.replace("-", "").isalpha() or bool(_PROSE.fullmatch(word))


class _Snowball(threading.local):
    """One for each thread, as a stemmer has state."""

    def __init__(self, language: str | None) -> None:
        self.stem = Stemmer.Stemmer(language, 0).stemWord if language else str


class Words:
    def __init__(self, language: str | None, stopwords: frozenset[str]) -> None:
        self._snowball = _Snowball(language)
        self._stopwords = stopwords
        self._part = lru_cache(maxsize=100_000)(self._identifier)

    def stem(self, word: str) -> str:
        return unaccented(self._snowball.stem(word.casefold()))

    def terms(self, word: str) -> list[str]:
        """A word's stem; or an identifier whole, without its separators, and in parts."""
        word = _trimmed(word)
        if word.isalpha() and (word[1:].islower() or word.isupper() or len(word) == 1):
            return self._plain(word)
        if word.casefold() in self._stopwords:
            return []
        if word.isdecimal():
            return [word]
        if "," in word and _GROUPED_NUMBER.fullmatch(word):
            return [word.replace(",", "")]
        return list(dict.fromkeys(filter(None, self._identifier(word, 0))))

    def parts(self, word: str) -> list[str]:
        """Each part between dots, hyphens and underscores as one term. Stop words stay."""
        parts = _SEPARATORS.split(_trimmed(word))
        return [
            self.stem(part) if _is_prose(part) else part.replace(",", "").casefold()
            for part in parts
            if part
        ]

    def _plain(self, word: str) -> list[str]:
        # In capitals it may be a name: IT, WHO, vitamin A.
        stopped = word.casefold() in self._stopwords and not word.isupper()
        return [] if stopped else [self.stem(word)]

    def _identifier(self, word: str, level: int) -> tuple[str, ...]:
        if word.isalpha() and word[1:].islower():
            return tuple(self._plain(word))
        for finer, cut in enumerate(_CUTS[level:], level + 1):
            if len(parts := cut.split(word)) == 1:
                continue
            if _is_prose(word):  # e-mail and iPhones meet email and iphone
                terms = [self.stem(word.replace("-", ""))]
            else:
                terms = [word.casefold(), _JOINERS.sub("", word).casefold()]
            for part in filter(None, parts):
                terms += self._part(part, finer)
            return tuple(terms)
        return tuple(self._plain(word)) if _is_prose(word) else (word.casefold(),)
