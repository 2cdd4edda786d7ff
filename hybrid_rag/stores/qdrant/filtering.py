"""Filters as selections of points, by their tags, ranks and words.

What none of these can decide, such as a substring or the order of a phrase, is bounded from both
sides, and the documents in between are tested by the client.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from hybrid_rag.analysis.schema import Mention, Schema
from hybrid_rag.errors import InputError
from hybrid_rag.filters import And, Condition, Filter, Not
from hybrid_rag.stores.qdrant.selections import (
    Selection,
    all_of,
    among,
    any_of,
    negated,
    tagged,
    within,
)
from hybrid_rag.stores.qdrant.tags import (
    FLAGS,
    MARK,
    WORDS,
    rank_field,
    rank_of,
    tag,
    value_tag,
    word,
)

_BOUNDS = {"$gt": ("gt", "gte"), "$gte": ("gt", "gte"), "$lt": ("lt", "lte"), "$lte": ("lt", "lte")}


def no_vocabulary() -> NoReturn:
    raise InputError(
        "A Qdrant collection has no vocabulary to look for other spellings in, so word~ and Fuzzy "
        "need an embedded index. Write the spellings out, as in (color OR colour)."
    )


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
        held = (tagged((word(term, column) for column in columns), WORDS) for term in terms)
        maybe = all_of(bool(terms or atoms), *held)
        return not atoms and maybe, maybe

    def _on_tags(self, condition: Condition) -> tuple[Selection, Selection]:
        key, operator, operand = condition.key, condition.operator, condition.operand
        exists = tagged([tag(key, "$exists")])
        if operator in FLAGS:
            selection = tagged([tag(key, operator)])
        elif operator == "$in":
            equal = tagged(value_tag(key, each) for each in condition.wanted)
            selection = any_of(equal, condition.holds([]) and negated(exists))
        elif operator in _BOUNDS and self.can_filter(field := rank_field(key, operand)):
            (rank, exact), (strict, loose) = rank_of(operand), _BOUNDS[operator]
            if not exact:
                return within(field, **{strict: rank}), within(field, **{loose: rank})
            selection = within(field, **{operator.removeprefix("$"): rank})
        else:
            return False, condition.holds([]) or exists
        return selection, selection
