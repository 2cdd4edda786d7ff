"""The grammar of `Query.parse`.

sequence = either*
either   = both ("OR" both)*
both     = clause ("AND" clause)*
clause   = ("+" | "-" | "NOT")? (name ":")? (word ("~" digit?)? | phrase | "(" sequence ")")
           ("^" number)?

The marks of a Chinese keyboard count too, except where prose has them as well.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from hybrid_rag.analysis import scripts
from hybrid_rag.analysis.folding import fold
from hybrid_rag.analysis.schema import OWN_FIELDS, Mention
from hybrid_rag.analysis.spelling import correctable, default_edits
from hybrid_rag.errors import InputError

MAX_NESTING = 16
MAX_CLAUSES = 1_000
MAX_BOOST = 1_000
MAX_EDITS = 2

_NARROW = str.maketrans("（）＋－＾＂０１２３４５６７８９", '()+-^"0123456789')
_WIDE_TILDE = re.compile(r"(?<=[A-Za-z])～(?=[0-2]?(?:[\s)^]|$))")  # not 3～5, a～z or 好的～
_SPACE = re.compile(r"\s*")
_KEYWORD = re.compile(r'(AND|OR|NOT)(?![^\s("“”「)])')
_SIGN = re.compile(r"[+-](?![\s)+-]|$)")  # not a dash that stands alone, nor --verbose
_FIELD = re.compile(r"([^\W\d][\w.-]{0,99}):(?![\s:/\\)]|$)")  # not std::map, https:// or C:\
_WIDE_FIELD = re.compile(r"([^\W\d][\w.-]{0,99})：(?![\s：/\\)]|$)")
_WORD = re.compile(r'(?:\\.|[^\s()"“”「^~\\]|\\$|(?<=\w)\(\))+', re.DOTALL)  # main() is a word
_PHRASE = re.compile(r'["“”](?:\\.|[^"“”\\])*+["“”]|「(?:\\.|[^」\\])*+」', re.DOTALL)
_ESCAPE = re.compile(r'\\([\s()"“”「」^~～\\:：+-])')
_NUMBER = re.compile(r"[0-9]*\.?[0-9]+")


class QuerySyntaxError(InputError):
    """A query cannot be parsed. `position` counts characters from 0."""

    def __init__(self, message: str, position: int = 0) -> None:
        super().__init__(message)
        self.position = position


@dataclass(frozen=True)
class Clause:
    node: "Mention | Group"
    sign: str = ""  # "+", "-" or none
    boost: float | None = None


@dataclass(frozen=True)
class Group:
    clauses: tuple[Clause, ...]
    operator: str = ""  # "AND", "OR", or none for clauses that only follow each other
    scoped: bool = False  # whether a field's name stands before it


def parse(text: str) -> Group:
    parser = _Parser(text)
    clauses = parser.sequence("", 0)
    if parser.at < len(text):
        parser.fail("This ) closes nothing")
    return Group(clauses)


class _Parser:
    def __init__(self, text: str) -> None:
        self._typed, self.at, self._clauses = text, 0, 0
        self.text = _WIDE_TILDE.sub("~", text.translate(_NARROW))

    def fail(self, problem: str, at: int | None = None) -> NoReturn:
        at = self.at if at is None else at
        near = self._typed[max(at - 20, 0) : at + 20]
        raise QuerySyntaxError(f"{problem}, at position {at} of the query (near {near!r}).", at)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def _skip(self, literal: str) -> bool:
        found = self.text.startswith(literal, self.at)
        self.at += found * len(literal)
        return found

    def _keyword(self, word: str) -> bool:
        self._take(_SPACE)
        return bool(_KEYWORD.match(self.text, self.at)) and self._skip(word)

    def _at_end(self) -> bool:
        self._take(_SPACE)
        return self.text[self.at : self.at + 1] in ("", ")")

    def sequence(self, field: str, depth: int) -> tuple[Clause, ...]:
        def both() -> Clause | None:
            return self._joined("AND", lambda: self._clause(field, depth))

        clauses = []
        while not self._at_end():
            clauses.append(self._joined("OR", both))
        return tuple(filter(None, clauses))

    def _joined(self, operator: str, operand: Callable[[], Clause | None]) -> Clause | None:
        operands = [operand()]
        while self._keyword(operator):
            operands.append(operand())
        kept = tuple(filter(None, operands))
        return Clause(Group(kept, operator)) if len(kept) > 1 else next(iter(kept), None)

    def _clause(self, field: str, depth: int) -> Clause | None:
        """None for one that has nothing to search for, such as a lone comma."""
        sign = "-" if self._keyword("NOT") else ""
        if self._at_end() or _KEYWORD.match(self.text, self.at):
            self.fail("A word, a phrase or a group is missing")
        self._clauses += 1
        if self._clauses > MAX_CLAUSES:
            self.fail(f"The query has over {MAX_CLAUSES:,} parts")
        if signed := self._take(_SIGN):
            if sign:
                self.fail("A sign cannot follow NOT", signed.start())
            sign = signed[0]
        named = self._take(_FIELD) or self._wide_field(bool(sign))
        field = named[1] if named else field
        if self.text.startswith("(", self.at):
            clauses = self._parenthesized(field, depth + 1)
            node: Mention | Group | None = Group(clauses, "", bool(named)) if clauses else None
        else:
            node = self._mention(field)
        boost = self._boost()
        return Clause(node, sign, boost) if node else None

    def _wide_field(self, signed: bool) -> re.Match[str] | None:
        """No space follows ： in prose either, so 注意：格式 alone names no field."""
        found = _WIDE_FIELD.match(self.text, self.at)
        return self._take(_WIDE_FIELD) if found and (signed or found[1] in OWN_FIELDS) else None

    def _parenthesized(self, field: str, depth: int) -> tuple[Clause, ...]:
        if depth > MAX_NESTING:
            self.fail(f"Groups are nested more than {MAX_NESTING} deep")
        start, self.at = self.at, self.at + 1
        clauses = self.sequence(field, depth)
        if not self._skip(")"):
            self.fail("This ( is never closed", start)
        return clauses

    def _mention(self, field: str) -> Mention | None:
        edits, first = 0, self.text[self.at]
        if phrase := self._take(_PHRASE):
            text = _ESCAPE.sub(r"\1", phrase[0][1:-1])
        elif word := self._take(_WORD):
            text = _ESCAPE.sub(r"\1", word[0])
            edits = self._edits(text) if self._skip("~") else 0
        elif first in "^~":
            self.fail(f"{first} must follow a word; write \\{first} to search for it")
        else:
            self.fail("This quotation mark is never closed")
        if not scripts.RUN.search(fold(text)):
            return None
        return Mention(key=field, text=text, quoted=bool(phrase), edits=edits)

    def _edits(self, word: str) -> int:
        given = self._take(_NUMBER)
        if given and given[0] not in map(str, range(MAX_EDITS + 1)):
            self.fail(f"~ allows from 0 to {MAX_EDITS} edits", given.start())
        return correctable(word) * (int(given[0]) if given else default_edits(word))

    def _boost(self) -> float | None:
        if not self._skip("^"):
            return None
        start, given = self.at, self._take(_NUMBER)
        if not (given and 1 / MAX_BOOST <= float(given[0]) <= MAX_BOOST):
            self.fail(f"^ takes a number from {1 / MAX_BOOST} to {MAX_BOOST:,}", start)
        return float(given[0])
