"""The unit that is stored and found."""

import datetime
import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from hybrid_rag.errors import InputError, InputTypeError

MAX_CHARACTERS = 50_000_000
MAX_NESTING = 64


@dataclass(frozen=True, slots=True, init=False)
class Document:
    """A text and what is known about it.

    Without an `id`, the id is a hash of every other field. `source` groups the chunks of one
    file. `index_text`, when given, is searched and reranked in place of `text`. `payload` is
    JSON that comes back unread. `metadata` and `payload` are copied as plain JSON values.
    """

    text: str
    id: str
    title: str
    metadata: dict[str, Any]
    source: str | None
    index_text: str | None
    payload: Any

    def __init__(
        self,
        text: str,
        *,
        id: str | None = None,
        title: str = "",
        metadata: Mapping[str, Any] | None = None,
        source: str | None = None,
        index_text: str | None = None,
        payload: Any = None,
    ) -> None:
        try:
            _check_string("text", text)
            _check_string("title", title)
            for name, value in (("id", id), ("source", source), ("index_text", index_text)):
                if value is not None:
                    _check_string(name, value)
            if id == "":
                raise InputError("id is empty; pass None to have one made")
            if metadata is not None and not isinstance(metadata, Mapping):
                raise InputTypeError(f"metadata must be a dict, not {type(metadata).__name__}")
            copied = plain(metadata, "metadata") if metadata else {}
            fields = title, copied, source, index_text, plain(payload, "payload")
        except InputError as error:
            raise type(error)(f"Document{f' {id!r}' if id else ''}: {error}.") from None
        self._fill(text, id or _hash(text, *fields), *fields)

    def under(self, source: str | None) -> "Document":
        """A checked copy with this source. An id that was a hash of the fields stays one."""
        fields = self.title, self.metadata, self.source, self.index_text, self.payload
        if source == self.source and self.metadata == {} and self.payload is None:
            return self  # nothing in it can have been edited
        rehash = source != self.source and self.id == _hash(self.text, *fields)
        return Document(
            self.text,
            id=None if rehash else self.id,
            title=self.title,
            metadata=self.metadata,
            source=source,
            index_text=self.index_text,
            payload=self.payload,
        )

    @classmethod
    def restore(cls, *fields: Any) -> "Document":
        """For stores: a document from its fields in order, which were checked when it was made."""
        document = object.__new__(cls)
        document._fill(*fields)
        return document

    def _fill(self, *fields: Any) -> None:
        for fill, value in zip(_SETTERS, fields, strict=True):
            fill(self, value)

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def body(self) -> str:
        """What is searched, besides the title."""
        return self.text if self.index_text is None else self.index_text

    @property
    def content(self) -> str:
        """The title and the body, as models read them."""
        return f"{self.title}\n{self.body}" if self.title else self.body


_SETTERS = [getattr(Document, name).__set__ for name in Document.__slots__]  # frozen or not


def _hash(*fields: Any) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:32]


def _check_string(name: str, value: object) -> None:
    if not isinstance(value, str):
        raise InputTypeError(f"{name} must be a string, not {type(value).__name__}")
    if len(value) > MAX_CHARACTERS:
        raise InputError(f"{name} is over {MAX_CHARACTERS:,} characters; split it up")


def plain(value: Any, where: str, depth: int = 0) -> Any:
    """A copy of `value` in JSON's types: dates as ISO strings, missing numbers as None."""
    if type(value) is int and value.bit_length() > 1023:  # past any float, or Python's own JSON
        raise InputError(f"{where} holds a number that is too large")
    if value is None or type(value) in (str, int, bool):
        return value
    if depth > MAX_NESTING:
        raise InputError(f"{where[:60]}... is nested more than {MAX_NESTING} deep")
    if isinstance(value, Mapping):
        return {
            str(plain(key, where, depth + 1)): plain(item, f"{where}.{key}", depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple | set | frozenset):
        items = [plain(item, where, depth + 1) for item in value]
        return items if isinstance(value, list | tuple) else sorted(items, key=repr)
    return _plain_scalar(value, where, depth)


def _plain_scalar(value: Any, where: str, depth: int) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return None
    if isinstance(value, Enum):
        return plain(value.value, where, depth + 1)
    if isinstance(value, float | Decimal):
        return None if math.isnan(value) else float(value)
    if isinstance(value, datetime.datetime) and value.tzinfo:
        value = value.astimezone(datetime.UTC)  # so that the strings sort as the moments do
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, str | PurePath | UUID):
        return str(value)
    if isinstance(value, int):
        return int(value)
    if hasattr(value, "tolist"):  # numpy and pandas
        if str(getattr(value, "dtype", "")) == "datetime64[ns]":  # it would list as integers
            value = value.astype("datetime64[us]")
        return plain(value.tolist(), where, depth + 1)
    raise InputTypeError(f"{where} holds a {type(value).__name__}, which JSON cannot store")
