"""What a point carries for filters: typed copies of its metadata, and its words.

Qdrant's own conditions read booleans, mixed numbers, nulls and dotted keys differently from
`hybrid_rag.filters`. So each value is stored as a tag, a hash of its key and identity: one keyword
index then serves equality on any number of keys. For ranges, each number and string also has a
rank, a float in its order.
"""

import hashlib
import json
import re
from base64 import urlsafe_b64encode
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from hybrid_rag.documents import Document
from hybrid_rag.filters import Condition, equals, values_of
from hybrid_rag.text import to_bytes

OURS = "hybrid_rag"  # the one payload key that we write
TAGS, WORDS = f"{OURS}.tags", f"{OURS}.words"

_EXACT = 2**53  # floats tell apart all integers below this
FLAGS = ("$exists", "$isArray")
_DATE = re.compile(r"\d{4}-\d\d")
_PER_DAY = 10**6 + 1  # the date alone, and then each hh:mm:ss


def tag(*parts: Any) -> str:
    digest = hashlib.sha256(json.dumps(parts).encode()).digest()
    return urlsafe_b64encode(digest[:12]).decode()


MARK = tag()  # on every point that has tags


def content_tag(document: Document) -> str:
    """Equal for documents that would get the same embedding."""
    return tag(document.title, document.body, None, None)  # longer than any of a filter's


def revision_tag(document: Document) -> str:
    """Equal for documents that would get the same terms, whichever fields are searched."""
    return tag(document.title, document.body, document.metadata, None)


def words(columns: Iterable[Iterable[str]]) -> list[str]:
    """From each column's distinct terms."""
    return [word(term, column) for column, terms in enumerate(columns) for term in terms]


def word(term: str, column: int) -> str:
    """A plain word is shorter than a tag, and JSON can carry it."""
    name = term if term.isalnum() and len(term) <= 16 else tag(term)
    return f"{column}:{name}" if column else name


def value_tag(key: str, identity: Any) -> str:
    """On every point that equals this value at this key."""
    return tag(key, "$in", _canonical(identity))


def _canonical(identity: Any) -> Any:
    if isinstance(identity, tuple):
        return [_canonical(part) for part in identity]
    if isinstance(identity, frozenset):
        return {key: _canonical(value) for key, value in sorted(identity, key=lambda item: item[0])}
    return int(identity) if isinstance(identity, float) and identity.is_integer() else identity


def _keys(value: Any) -> Iterator[str]:
    """Every dotted key that might reach something."""
    if isinstance(value, list):
        yield from (key for item in value for key in _keys(item))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from (f"{key}.{rest}" for rest in _keys(item))


def _moment(place: int) -> str:
    """In string order, everything shaped like 2024-01-31 or 2024-01-31T23:59:59."""
    day, second = divmod(place, _PER_DAY)
    date, time = f"{day:08}", f"{second - 1:06}"
    clock = f"T{time[:2]}:{time[2:4]}:{time[4:]}" if second else ""
    return f"{date[:4]}-{date[4:6]}-{date[6:]}{clock}"


def rank_of(value: str | float) -> tuple[float, bool]:
    """A float that never falls as the value rises, and whether no other value has it."""
    if isinstance(value, str):
        return _text_rank(value[:20])
    return float(max(-1e300, min(value, 1e300))), abs(value) < _EXACT


@lru_cache(maxsize=4096)
def _text_rank(text: str) -> tuple[float, bool]:
    """Its first six bytes, plus twice its place among moments, plus one if it is a moment."""
    moments = range(10**8 * _PER_DAY)
    place = len(moments) if text >= ":" else bisect_left(moments, text, key=_moment)
    exact = place < len(moments) and _moment(place) == text
    return float(int.from_bytes(to_bytes(text)[:6].ljust(6, b"\0")) + 2 * place + exact), exact


def _rank_name(key: str, value: Any) -> str:
    digest = hashlib.sha256(to_bytes(key)).hexdigest()[:16]
    return f"{'text' if isinstance(value, str) else 'number'}_{digest}"


def rank_field(key: str, value: Any) -> str:
    """The payload field that holds the ranks of this key's values of this type."""
    return f"{OURS}.ranks.{_rank_name(key, value)}"


def typed_copy(document: Document) -> tuple[list[str], dict[str, list[float]], list[str]]:
    """A document's tags, its ranks, and the fields of those ranks that are numbers or dates."""
    tags = {MARK, content_tag(document), revision_tag(document)}
    ranks, ordered = dict[str, set[float]](), set()
    for key in dict.fromkeys(["$source", *_keys(document.metadata)]):
        if key == "$id" or not (values := values_of(document, key)):
            continue
        tags |= {tag(key, flag) for flag in FLAGS if Condition(key, flag).holds(values)}
        for identity in equals(values):
            tags.add(value_tag(key, identity))
            if isinstance(identity, str | int | float):
                ranks.setdefault(_rank_name(key, identity), set()).add(rank_of(identity)[0])
                if not isinstance(identity, str) or _DATE.match(identity):
                    ordered.add(rank_field(key, identity))
    return sorted(tags), {name: sorted(found) for name, found in ranks.items()}, sorted(ordered)
