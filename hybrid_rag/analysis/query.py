"""A query with operators."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from hybrid_rag.analysis.schema import Mention
from hybrid_rag.analysis.syntax import Clause, Group, parse
from hybrid_rag.errors import InputTypeError
from hybrid_rag.filters import And, Filter, Not, Or


@dataclass(frozen=True)
class Wanted:
    """A word or phrase that adds to the BM25 score, `boost` times over."""

    mention: Mention
    boost: float


class Query(str):
    """A parsed query. As a string it is the words that are wanted, which is what models read.

    `constraint` is the filter that every leg obeys, and `wanted` is what BM25 scores.
    """

    source: str
    constraint: Filter | None
    wanted: tuple[Wanted, ...]

    def __new__(cls, source: str) -> Self:
        if not isinstance(source, str):
            raise InputTypeError(f"Query.parse takes a string, not a {type(source).__name__}.")
        source = source.source if isinstance(source, Query) else source
        tree = parse(source)
        wanted = tuple(_wanted(tree, 1.0, True))
        self = super().__new__(cls, " ".join(each.mention.text for each in wanted))
        self.source, self.wanted, self.constraint = source, wanted, _constraint(tree)
        return self

    @classmethod
    def parse(cls, text: str) -> Self:
        """`"a phrase" +must -not (this OR that) AND more title:word boosted^2 fuzzy~`.

        Raises `QuerySyntaxError`, which has the `position` of the fault.
        """
        return cls(text)

    @property
    def demands(self) -> str:
        """The constraint, spelt out; empty if there is none."""
        return "" if self.constraint is None else _spelt(self.constraint, outermost=True)

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.source,)

    def __repr__(self) -> str:
        return f"Query.parse({self.source!r})"


def _wanted(node: Mention | Group, boost: float, positive: bool) -> Iterator[Wanted]:
    if isinstance(node, Mention):
        yield from [Wanted(node, boost)] if positive else []
        return
    for clause in node.clauses:
        weight = boost * (1 if clause.boost is None else clause.boost)
        yield from _wanted(clause.node, weight, positive != (clause.sign == "-"))


def _demand(clause: Clause, boosted: bool) -> Filter | None:
    """What a clause asks of every hit when it stands among others; None if it only ranks.

    A boost on a field says that it is preferred, which would mean nothing if it were required.
    """
    node, boosted = clause.node, boosted or clause.boost is not None
    if clause.sign:
        return _condition(clause)
    if isinstance(node, Mention):
        return node if node.quoted or (node.key and not boosted) else None
    if node.operator or (node.scoped and not boosted):
        return _condition(clause)
    return _constraint(node, boosted)


def _constraint(group: Group, boosted: bool = False) -> Filter | None:
    demands = [demand for clause in group.clauses if (demand := _demand(clause, boosted))]
    return _joined(And, demands) if demands else None


def _condition(clause: Clause) -> Filter:
    """What it means for a document to match a clause."""
    node = clause.node
    found = node if isinstance(node, Mention) else _group_condition(node)
    return Not(found) if clause.sign == "-" else found


def _group_condition(group: Group) -> Filter:
    if group.operator:
        return _joined(And if group.operator == "AND" else Or, [*map(_condition, group.clauses)])
    # Its required parts, or else any of the optional ones; and none of the excluded.
    signed = [_condition(clause) for clause in group.clauses if clause.sign]
    optional = [_condition(clause) for clause in group.clauses if not clause.sign]
    if optional and not any(clause.sign == "+" for clause in group.clauses):
        signed.append(_joined(Or, optional))
    return _joined(And, signed)


def _spelt(filter: Filter, outermost: bool = False) -> str:
    if isinstance(filter, Not):
        return f"NOT {_spelt(filter.part)}"
    if isinstance(filter, And | Or):
        joined = f" {type(filter).__name__.upper()} ".join(map(_spelt, filter.parts))
        return joined if outermost else f"({joined})"
    return str(filter)


def _joined(kind: type[And] | type[Or], parts: list[Filter]) -> Filter:
    return parts[0] if len(parts) == 1 else kind(tuple(parts))
