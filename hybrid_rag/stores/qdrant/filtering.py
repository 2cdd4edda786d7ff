"""Typed copies of metadata, and filters on those that mean what `hybrid_rag.filters` says.

Qdrant's own conditions read booleans, mixed numbers, nulls and dotted keys differently. So each
value is stored as a tag, a hash of its key and identity: one keyword index then serves equality
on any number of keys. For ranges, each number and string also has a rank, a float in its order.

A point also lists its words, for a parsed query's conditions. What none of these can decide, such
as a substring or the order of a phrase, is bounded from both sides, and the documents in between
are tested by the client.
"""

import hashlib
import json
import re
from base64 import urlsafe_b64encode
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NoReturn

from qdrant_client import models

from hybrid_rag.analysis.schema import Mention, Schema
from hybrid_rag.documents import Document
from hybrid_rag.errors import InputError
from hybrid_rag.filters import And, Condition, Filter, Not, equals, values_of
from hybrid_rag.text import to_bytes

OURS = "hybrid_rag"  # the one payload key that we write
TAGS, WORDS = f"{OURS}.tags", f"{OURS}.words"
Selection = models.Filter | bool  # True is every point, and False none

_EXACT = 2**53  # floats tell apart all integers below this
_FLAGS = ("$exists", "$isArray")
_BOUNDS = {"$gt": ("gt", "gte"), "$gte": ("gt", "gte"), "$lt": ("lt", "lte"), "$lte": ("lt", "lte")}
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
    return [_word(term, column) for column, terms in enumerate(columns) for term in terms]


def _word(term: str, column: int) -> str:
    """A plain word is shorter than a tag, and JSON can carry it."""
    name = term if term.isalnum() and len(term) <= 16 else tag(term)
    return f"{column}:{name}" if column else name


def no_vocabulary() -> NoReturn:
    raise InputError(
        "A Qdrant collection has no vocabulary to look for other spellings in, so word~ and Fuzzy "
        "need an embedded index. Write the spellings out, as in (color OR colour)."
    )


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


def _rank(value: str | float) -> tuple[float, bool]:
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
        tags |= {tag(key, flag) for flag in _FLAGS if Condition(key, flag).holds(values)}
        for identity in equals(values):
            tags.add(tag(key, "$in", _canonical(identity)))
            if isinstance(identity, str | int | float):
                ranks.setdefault(_rank_name(key, identity), set()).add(_rank(identity)[0])
                if not isinstance(identity, str) or _DATE.match(identity):
                    ordered.add(rank_field(key, identity))
    return sorted(tags), {name: sorted(found) for name, found in ranks.items()}, sorted(ordered)


def tagged(tags: Iterable[str], field: str = TAGS) -> Selection:
    if not (wanted := sorted(tags)):
        return False
    return models.Filter(must=[models.FieldCondition(key=field, match=models.MatchAny(any=wanted))])


def among(points: list[Any]) -> Selection:
    return bool(points) and models.Filter(must=[models.HasIdCondition(has_id=points)])


def within(field: str, **bounds: float) -> Selection:
    return models.Filter(must=[models.FieldCondition(key=field, range=models.Range(**bounds))])


def negated(part: Selection) -> Selection:
    return not part if isinstance(part, bool) else models.Filter(must_not=[part])


def all_of(*parts: Selection) -> Selection:
    return _joined("must", True, parts)


def any_of(*parts: Selection) -> Selection:
    return _joined("should", False, parts)


def _joined(clause: str, neutral: bool, parts: Iterable[Selection]) -> Selection:
    kept: list[Any] = [part for part in parts if part is not neutral]
    if any(isinstance(part, bool) for part in kept):
        return not neutral
    clauses: dict[str, Any] = {clause: kept}
    return models.Filter(**clauses) if len(kept) > 1 else kept[0] if kept else neutral


@dataclass(frozen=True)
class Translator:
    schema: Schema
    point_id: Callable[[str], Any]  # None for an id that no point can have
    can_filter: Callable[[str], bool]  # whether the server takes a condition on this field
    all_tagged: bool  # false where another program writes points too

    def bounds(self, filter: Filter | None) -> tuple[Selection, Selection]:
        """The points that surely pass, and those that may. The two are equal if that is exact."""
        if filter is None:
            return True, True
        if isinstance(filter, Condition):
            return self._condition(filter)
        if isinstance(filter, Not):
            surely, maybe = self.bounds(filter.part)
            return negated(maybe), negated(surely)
        join = all_of if isinstance(filter, And) else any_of
        parts = [self.bounds(part) for part in filter.parts]
        return join(*(part[0] for part in parts)), join(*(part[1] for part in parts))

    def _condition(self, condition: Condition) -> tuple[Selection, Selection]:
        if condition.key != "$id":
            mention = condition if isinstance(condition, Mention) else None
            surely, maybe = self._on_words(mention) if mention else self._on_tags(condition)
            known = self.all_tagged or tagged([MARK])
            return all_of(surely, known), any_of(maybe, negated(known))
        if condition.operator != "$in":
            return False, True
        points = (self.point_id(id) for id in condition.operand if isinstance(id, str))
        selection = among([point for point in points if point is not None])
        return selection, selection

    def _on_words(self, mention: Mention) -> tuple[Selection, Selection]:
        if mention.edits:
            no_vocabulary()
        only, (terms, atoms) = self.schema.column(mention.key), self.schema.pattern(mention)
        columns = range(len(self.schema.names)) if only is None else [only]
        held = (tagged((_word(term, column) for column in columns), WORDS) for term in terms)
        maybe = all_of(bool(terms or atoms), *held)
        return not atoms and maybe, maybe

    def _on_tags(self, condition: Condition) -> tuple[Selection, Selection]:
        key, operator, operand = condition.key, condition.operator, condition.operand
        exists = tagged([tag(key, "$exists")])
        if operator in _FLAGS:
            selection = tagged([tag(key, operator)])
        elif operator == "$in":
            equal = tagged(tag(key, operator, _canonical(each)) for each in condition.wanted)
            selection = any_of(equal, condition.holds([]) and negated(exists))
        elif operator in _BOUNDS and self.can_filter(field := rank_field(key, operand)):
            (rank, exact), (strict, loose) = _rank(operand), _BOUNDS[operator]
            if not exact:
                return within(field, **{strict: rank}), within(field, **{loose: rank})
            selection = within(field, **{operator.removeprefix("$"): rank})
        else:
            return False, condition.holds([]) or exists
        return selection, selection
