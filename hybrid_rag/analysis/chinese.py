"""The terms of a run of Chinese characters."""

import hashlib
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import regex

from hybrid_rag.errors import InputError

# A word, then its frequency and its part of speech if it has them.
_ENTRY = regex.compile(r"(.+?)(?:\s+(\d+))?(?:\s+[a-z]+)?")


def read_dictionary(path: Path) -> dict[str, int | None]:
    """A jieba user dictionary, as words and their frequencies."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"words= is a list, or a jieba dictionary file in UTF-8; {path} is not: {error}"
        ) from error
    entries = filter(None, (_ENTRY.fullmatch(line.strip()) for line in lines))
    return {entry[1]: int(entry[2]) if entry[2] else None for entry in entries}


def segmenter_fingerprint(segmenter: Any) -> str:
    """Tells apart jieba tokenizers whose dictionaries differ."""
    sample = list(segmenter.cut_for_search("南京市长江大桥的研究生命名了新的检索系统"))
    dictionary = sorted(getattr(segmenter, "FREQ", {}).items())
    return hashlib.sha256(ascii((sample, dictionary)).encode()).hexdigest()


class Chinese:
    """jieba's search mode, plus every character, which finds a name however jieba cuts it."""

    def __init__(self, words: Mapping[str, int | None], segmenter: Any) -> None:
        self._words = words
        self._given = segmenter

    @cached_property
    def _segmenter(self) -> Any:
        if self._given is not None:
            return self._given
        import rjieba

        # Never rjieba's shared instance, to which any other code may add words.
        segmenter = rjieba.Jieba() if self._words else _plain_jieba()
        for word, frequency in self._words.items():
            segmenter.add_word(word, frequency, None)
        return segmenter

    def terms(self, run: str) -> list[str]:
        return [word for word in self._segmenter.cut_for_search(run) if len(word) > 1] + [*run]


@cache
def _plain_jieba() -> Any:
    import rjieba

    return rjieba.Jieba()
