"""Signs of a document's quality that need no query. Each is a function giving 0 to 1, or None."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from fnmatch import fnmatchcase
from typing import Any, Self

import numpy as np

from hybrid_rag.arguments import listed, number
from hybrid_rag.documents import Document, plain
from hybrid_rag.errors import InputError, InputTypeError
from hybrid_rag.filters import values_of

Signal = Callable[[Document], float | None]

KEY = "quality"
NEUTRAL = 0.5  # what a document gets when nothing is known

_SOURCES = ("$source", "source")
_DAY = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d")  # 20240105 is not a moment of 1970
_HEADING = re.compile(r"^ {0,3}#{1,6} +\S|<h[1-6][ >]", re.MULTILINE | re.IGNORECASE)
_TABLE = re.compile(
    r"^(?=.*\|)(?=.*-{3})[-|: \t]+\r?$|<table[ >]", re.MULTILINE | re.IGNORECASE
)  # the rule under its header
_CODE = re.compile(r"^ *(?:```|~~~)|<pre[ >]", re.MULTILINE | re.IGNORECASE)


def value_of(document: Document, key: str) -> Any:
    """The value at a key, which is written as in a filter; None if there is none.

    LangChain keeps a document's source in its metadata, so either source stands in for the other.
    """
    keys = (key, *_SOURCES) if key in _SOURCES else (key,)
    return next((value for each in keys for value in values_of(document, each)), None)


def with_quality(
    documents: Iterable[Document], signals: Mapping[Signal, float], key: str = KEY
) -> list[Document]:
    """The documents, with their ids, and with the weighted mean of the signals in the metadata."""
    if not isinstance(signals, Mapping) or not all(map(callable, signals)):
        raise InputTypeError("signals maps each function to its weight: {structure: 1, ...}.")
    total = sum(number(weight, "A signal's weight", 0) for weight in signals.values())
    if not total:
        raise InputError("with_quality needs a signal whose weight is above 0.")

    def judged(document: Document, signal: Signal) -> float:
        value = signal(document)
        return NEUTRAL if value is None else number(value, f"A signal of {document.id!r}", 0, 1)

    def quality(document: Document) -> float:
        return sum(weight * judged(document, each) for each, weight in signals.items()) / total

    return [replace(d, metadata={**d.metadata, key: quality(d)}) for d in _checked(documents)]


def structure(document: Document) -> float:
    """A third for each of a heading, a code block and a table, in Markdown or HTML."""
    blocks = _CODE.split(document.text)
    fenced = "<pre" not in document.text.lower()  # a "#" between fences is a comment
    prose = "\n".join(blocks[::2] if fenced else blocks)
    return (bool(_HEADING.search(prose)) + (len(blocks) > 1) + bool(_TABLE.search(prose))) / 3


@dataclass(frozen=True)
class Length:
    """exp(-(n - mean)² / (2 deviation²)) for a text of n characters: stubs and dumps score low."""

    mean: float
    deviation: float

    def __post_init__(self) -> None:
        number(self.mean, "mean", 0)
        number(self.deviation, "deviation", 1)

    @classmethod
    def of(cls, documents: Iterable[Document]) -> Self:
        """With the mean and the standard deviation of this corpus."""
        if not (lengths := [len(document.text) for document in _checked(documents)]):
            raise InputError("Length.of needs at least one document.")
        return cls(float(np.mean(lengths)), max(float(np.std(lengths)), 1))

    def __call__(self, document: Document) -> float:
        return math.exp(-(((len(document.text) - self.mean) / self.deviation) ** 2) / 2)


@dataclass(frozen=True, eq=False)
class Authority:
    """The score of the first pattern, such as "docs/*", that the source or another key matches."""

    scores: Mapping[str, float]
    key: str = "$source"

    def __post_init__(self) -> None:
        if not isinstance(self.scores, Mapping):
            raise InputTypeError("Authority takes scores by pattern: {'docs/*': 1, ...}.")
        for pattern, score in self.scores.items():
            number(score, f"The authority of {pattern!r}", 0, 1)

    def __call__(self, document: Document) -> float | None:
        if (value := value_of(document, self.key)) is None:
            return None
        return next((s for p, s in self.scores.items() if fnmatchcase(str(value), str(p))), None)


@dataclass(frozen=True)
class Recency:
    """Halves with every `half_life` days from the date at `key` until `now`.

    A date is an ISO string, a year, or seconds since 1970. One without a zone is in UTC.
    """

    key: str
    half_life: float = 365
    now: date | str = field(default_factory=lambda: datetime.now(UTC))

    def __post_init__(self) -> None:
        number(self.half_life, "half_life", 0.001)
        _moment(self.now, "now")

    def __call__(self, document: Document) -> float | None:
        if (value := value_of(document, self.key)) in (None, ""):
            return None
        age = _moment(self.now, "now") - _moment(value, f"{self.key} of {document.id!r}")
        return math.pow(0.5, max(age.total_seconds(), 0) / 86_400 / self.half_life)


def _moment(value: Any, name: str) -> datetime:
    text = str(plain(value, name))
    try:
        if partial := re.fullmatch(r"(\d{4})(?:-(\d\d)|\.0)?", text):  # its middle
            year, month = int(partial[1]), partial[2]
            moment = datetime(year, int(month), 15) if month else datetime(year, 7, 2)
        elif isinstance(value, int | float) and not (
            isinstance(value, bool) or _DAY.fullmatch(text)
        ):
            moment = datetime.fromtimestamp(value, UTC)
        else:
            moment = datetime.fromisoformat(text)
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"{name} must be an ISO date, a year, or seconds since 1970, not {text[:40]!r}."
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _checked(documents: Iterable[Document]) -> list[Document]:
    found = listed(documents, "documents")
    if strays := [type(each).__name__ for each in found if not isinstance(each, Document)]:
        raise InputTypeError(
            f"Expected hybrid_rag Documents, not a {strays[0]}: add them, then pass the index."
        )
    return found
