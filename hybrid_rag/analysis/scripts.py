"""Cuts a text into runs that each need one kind of analysis."""

import unicodedata
from collections import Counter
from functools import lru_cache

import regex

_HAN = r"\p{Han}"
# Written without spaces or, as Korean, with particles joined to the words.
_UNSPACED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Hiragana}\p{Katakana}\p{Hangul}ー"
LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_HAN}{_UNSPACED}]]"

_NUMBER = rf"\d{{1,3}}(?:,\d{{3}})++(?:\.\d+)?(?!{LETTER})"
_SIGNS = r"(?<=\p{L})(?:\+\+|[+#](?!\d))(?!\p{Latin})"  # C++17 and C#, but not a+b or PR#12
_WORD = rf"{LETTER}++(?:(?:[-.']|_++){LETTER}++)*+(?:{_SIGNS})?"
_EMOJI = r"\p{Emoji_Presentation}|[\p{Extended_Pictographic}--[\0-\u25ff]]"  # ⚠, but not ©

# Groups: Chinese, another script without spaces, a word or identifier, an emoji.
RUN = regex.compile(
    rf"({_HAN}+)|([[{_UNSPACED}]--\p{{P}}]+)|({_NUMBER}|{_WORD})|({_EMOJI})",
    regex.V1,
)
# No run holds one of these or a space, nor a full stop or comma that comes just before one.
BREAKS = '!"$%&()*/:;<=>?@[\\]^`{|}~'
ALL_HAN = regex.compile(rf"{_HAN}+")
UNSPACED = regex.compile(rf"[{_UNSPACED}]")
ALPHABETIC = regex.compile(rf"[{LETTER}--\p{{N}}]+", regex.V1)
# With no spaces to tell words apart, a comma between two characters is all that does.
PAUSE = regex.compile(rf"(?<={_HAN})\s*+\p{{P}}[\p{{P}}\s]*+(?={_HAN})")


def main_script(text: str) -> str:
    """Such as "LATIN", "THAI" or "CJK", judged by the text's start; empty if it has no letters."""
    start = text[:400]
    if start.isascii():
        return "LATIN" if start.lower() != start.upper() else ""
    return _commonest_script(start)


@lru_cache(maxsize=4096)
def _commonest_script(text: str) -> str:
    letters = Counter[str]()
    for character, count in Counter(unicodedata.normalize("NFKC", text)).items():
        if character.isalpha():
            script = unicodedata.name(character, "").partition(" ")[0]
            letters[script] += count * (3 if script == "CJK" else 1)  # it says as much as three
    return max(letters, key=letters.__getitem__, default="")


def ngrams(run: str) -> list[str]:
    """Pairs and triples of characters, for a script that no dictionary here can cut."""
    return [run[i : i + n] for n in (2, 3) for i in range(len(run) - n + 1)] or [run]
