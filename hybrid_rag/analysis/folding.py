"""Makes the different spellings of one character equal."""

import unicodedata
from functools import cache

from hybrid_rag.text import well_formed

_HAN = (range(0x3400, 0xA000), range(0x20000, 0x2A6E0))
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200c\u200d\u2060\ufe0e\ufe0f\ufeff"))
_PUNCTUATION = {0x2010: "-", 0x2019: "'", 0x2212: "-"}
_GLUED_SYMBOLS = {ord(symbol): " " for symbol in "™℠"}  # NFKC would turn Foo™ into FooTM
_FULL_WIDTH = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # as NFKC has them


@cache
def _table() -> list[int | str | None]:
    """Traditional to Simplified by character: a word folds alike whatever stands beside it."""
    from opencc import OpenCC

    characters = [chr(code) for block in _HAN for code in block]
    simplified = OpenCC("t2s").convert("\n".join(characters)).split("\n")
    table = {ord(old): new for old, new in zip(characters, simplified, strict=True) if old != new}
    settled = {old: new.translate(table) for old, new in table.items()}
    changes = {**settled, **_INVISIBLE, **_PUNCTUATION, **_GLUED_SYMBOLS, **_FULL_WIDTH}
    return [changes.get(code, code) for code in range(_HAN[-1].stop)]  # twice as fast as a dict


def fold(text: str) -> str:
    """NFKC and Simplified Chinese. Letter case stays, since it marks an identifier's parts."""
    if text.isascii():
        return text
    text = well_formed(text).translate(_table())
    if unicodedata.is_normalized("NFKC", text):  # most text is by now, and normalizing is slow
        return text
    return unicodedata.normalize("NFKC", text).translate(_table())


def unaccented(word: str) -> str:
    """café as cafe. Only Latin, Greek and Cyrillic accents go: other scripts' marks are letters."""
    if word.isascii():
        return word
    letters = (c for c in unicodedata.normalize("NFD", word) if not "\u0300" <= c <= "\u036f")
    return unicodedata.normalize("NFC", "".join(letters))
