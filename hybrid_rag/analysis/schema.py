"""Which parts of a document are searched, and what it means for one to mention something."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NamedTuple, Self

from hybrid_rag.analysis.analyzer import Analyzer
from hybrid_rag.analysis.spelling import distances
from hybrid_rag.arguments import number, strings
from hybrid_rag.documents import Document
from hybrid_rag.errors import InputError, InputTypeError
from hybrid_rag.filters import Condition, values_of

Analyze = Callable[[str], Sequence[str]]

OWN_FIELDS = ("text", "title")
MAX_FIELDS = 14


class Term(str):
    """A query term that counts in one field only, or that stands for a misspelt word."""

    bare: str
    field: str
    typed: str

    def __new__(cls, bare: str, field: str = "", typed: str = "") -> Self:
        self = super().__new__(cls, f"{field}:{bare}" if field else bare)
        self.bare, self.field, self.typed = bare, field, typed
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.bare, self.field, self.typed


def bare(term: str) -> str:
    """The term as documents have it."""
    return term.bare if isinstance(term, Term) else term


@dataclass(frozen=True, kw_only=True)
class Mention(Condition):
    """The document has this word or phrase: in the field `key`, or in any if that is empty."""

    key: str = ""
    operator: str = "$mentions"
    text: str
    quoted: bool = False
    edits: int = 0  # how many typos a word may have

    def __str__(self) -> str:
        text = f'"{self.text}"' if self.quoted else self.text
        return f"{self.key}:" * bool(self.key) + text + f"~{self.edits}" * bool(self.edits)

    def passes(self, document: Document, stores: Iterable[Any] = ()) -> bool:
        schemas = [store.schema for store in stores if hasattr(store, "schema")]
        if not schemas:  # a document from outside any index
            own = self.key in ("", *OWN_FIELDS)
            schemas = [Schema(_default_analyzer(), {} if own else {self.key: 1})]
        return any(schema.mentions(self, document) for schema in schemas)


class Pattern(NamedTuple):
    """A text has a mention if it has all of `terms`, and all of `atoms` side by side."""

    terms: tuple[str, ...]
    atoms: tuple[str, ...]


@dataclass(frozen=True)
class Schema:
    """The analyzer, and the metadata keys that are searched with their weights.

    Postings have a column for the body, one for the title, and then one for each of those keys.
    """

    analyzer: Analyze
    fields: Mapping[str, float] = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        return (*OWN_FIELDS, *self.fields)

    def weights(self, title_weight: float) -> tuple[float, ...]:
        """How many times a term counts in each column."""
        return (1.0, title_weight, *self.fields.values())

    def column(self, name: str) -> int | None:
        """None for no name, which stands for every column."""
        if name and name not in self.names:
            raise InputError(
                f"The query names the field {name!r}, and the index searches "
                f"{', '.join(self.names)}. Add it to fields=, or put the words in quotes."
            )
        return self.names.index(name) if name else None

    def scopes(self, terms: Iterable[str]) -> dict[int, int | None]:
        """For the `Term`s among these, by place: the only column in which each counts."""
        return {i: self.column(t.field) for i, t in enumerate(terms) if isinstance(t, Term)}

    def texts(self, document: Document) -> list[list[str]]:
        """By column. A list of authors is several texts, so no phrase runs from one to the next."""
        own = [[document.body], [document.title] if document.title else []]
        return own + [list(_texts(values_of(document, key))) for key in self.fields]

    def terms(self, document: Document) -> list[Sequence[str]]:
        """By column."""
        analyze = self.analyzer
        return [
            analyze(texts[0]) if len(texts) == 1 else [t for text in texts for t in analyze(text)]
            for texts in self.texts(document)
        ]

    def pattern(self, mention: Mention) -> Pattern:
        return _pattern(self.analyzer, mention) if self._standard else self._own_pattern(mention)

    @property
    def _standard(self) -> bool:
        return type(self.analyzer) is Analyzer

    def _own_pattern(self, mention: Mention) -> Pattern:
        terms = tuple(self.analyzer(mention.text))
        return Pattern(terms, terms if len(terms) > 1 else ())

    def spellings(self, mention: Mention, terms: Sequence[str]) -> list[str]:
        """Those of `terms` that a fuzzy word may stand for."""
        return list(distances(mention.text, self.analyzer, terms, mention.edits))

    def mentions(self, mention: Mention, document: Document) -> bool:
        """The definition. A store may answer from its postings, but never differently."""
        terms, atoms = self.pattern(mention)
        if atoms and not self.has_phrase(mention, document):
            return False
        found = {term for text in self._searched(mention, document) for term in self.analyzer(text)}
        if mention.edits and self.spellings(mention, list(found)):
            return True
        return bool(terms or atoms) and found.issuperset(terms)

    def has_phrase(self, mention: Mention, document: Document) -> bool:
        analyzer: Any = self.analyzer
        atoms = analyzer.atoms if self._standard else analyzer
        phrase = _spaced(self.pattern(mention).atoms)
        return any(phrase in _spaced(atoms(text)) for text in self._searched(mention, document))

    def _searched(self, mention: Mention, document: Document) -> list[str]:
        column, texts = self.column(mention.key), self.texts(document)
        return [text for each in texts for text in each] if column is None else texts[column]


def checked_fields(fields: Any) -> dict[str, float]:
    """The `fields=` argument, in the order of the columns."""
    if not isinstance(fields, Mapping):
        raise InputTypeError("fields gives metadata keys their weights: fields={'authors': 2}.")
    if len(fields) > MAX_FIELDS:
        raise InputError(f"fields takes at most {MAX_FIELDS} keys, not {len(fields)}.")
    for key in strings(fields.keys(), "fields"):
        if key in OWN_FIELDS or not key:
            raise InputError(
                f"fields names metadata keys, and {key!r} cannot be one: a document's own text "
                "and title are always searched, the title with title_weight."
            )
    return {key: number(fields[key], f"The weight of {key}", 0, 1000) for key in sorted(fields)}


@lru_cache(maxsize=256)
def _pattern(analyzer: Analyzer, mention: Mention) -> Pattern:
    if not mention.quoted and (term := analyzer.whole(mention.text)):
        return Pattern((term,), ())
    atoms = tuple(analyzer.atoms(mention.text))
    terms = tuple(analyzer.implied(mention.text))
    return Pattern(terms, () if len(atoms) == 1 and terms == atoms else atoms)


@cache
def _default_analyzer() -> Analyzer:
    return Analyzer()


def _spaced(atoms: Iterable[str]) -> str:
    joined = "\0".join(atoms)
    return f"\0{joined}\0"


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
