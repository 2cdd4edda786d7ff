"""Filters, made to mean what they appear to mean on LangChain's documents."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from hybrid_rag import filters
from hybrid_rag.arguments import listed
from hybrid_rag.errors import FilterError, InputError
from hybrid_rag.filters import FIELDS, And, Condition, Filter, Not, Or
from langchain_hybrid_rag.documents import SHOWN


def parse(*given: Any) -> Filter | None:
    """What all of these allow. Each is in the core's language, or a Qdrant `Filter`."""
    parsed = filters.parse(*(_from_qdrant(f) if _is_qdrant(f) else f for f in given))
    return parsed and _as_shown(parsed)


def to_delete(ids: Iterable[Any] | None, filter: Any) -> Filter | None:
    """What meets both. LangChain's stores also take numbers and UUIDs as ids."""
    if (ids is None or filter is not None) and parse(filter) is None:
        raise InputError(
            "delete needs ids or a filter that is not empty; index.clear() deletes all."
        )
    named = None if ids is None else {"$id": {"$in": [str(id) for id in listed(ids, "ids")]}}
    return parse(named, filter)


def _as_shown(filter: Filter) -> Filter:
    """Where the metadata lacks a key that results show there, test the document's field."""
    if isinstance(filter, Not):
        return Not(_as_shown(filter.part))
    if isinstance(filter, And | Or):
        return type(filter)(tuple(map(_as_shown, filter.parts)))
    if filter.key not in SHOWN or f"${filter.key}" not in FIELDS:
        return filter
    own, field = Condition(filter.key, "$exists"), replace(filter, key=f"${filter.key}")
    return Or((And((own, filter)), And((Not(own), field))))


def _is_qdrant(filter: Any) -> bool:
    return type(filter).__module__.startswith("qdrant_client.")  # importing it takes seconds


def _from_qdrant(filter: Any) -> Filter:
    return _qdrant(filter.model_dump(exclude_none=True, by_alias=True))


def _qdrant(node: Mapping[str, Any]) -> Filter:
    """Qdrant's conditions on `metadata.x`, as `QdrantVectorStore` takes them."""
    parts: list[Any] = []
    for name, value in node.items():
        if name in ("must", "should", "must_not"):
            inner = tuple(map(_qdrant, value if isinstance(value, list) else [value]))
            if inner:
                parts.append(
                    {"must": And(inner), "should": Or(inner), "must_not": Not(Or(inner))}[name]
                )
        elif name == "has_id":
            parts.append({"$id": {"$in": [str(id) for id in value]}})
        elif name == "is_empty" and isinstance(value, Mapping):
            parts.append({_key(value): {"$in": [None, []]}})
        elif name == "is_null" and isinstance(value, Mapping):
            parts.append({_key(value): {"$exists": True, "$eq": None}})
        elif name == "range":
            parts.append({_key(node): {f"${bound}": limit for bound, limit in value.items()}})
        elif name == "match" and value.keys() <= {"value", "any"}:
            parts.append({_key(node): {"$in": value.get("any", [value.get("value")])}})
        elif name != "key":
            raise FilterError(
                f"Qdrant's condition {name}={value} has no translation; write the filter as a dict."
            )
    return filters.parse(*parts) or And(())


def _key(condition: Mapping[str, Any]) -> str:
    key: str = condition["key"].replace("[]", "")
    if not key.startswith("metadata.") or "[" in key:
        raise FilterError(f"A Qdrant filter's keys must look like 'metadata.year', not {key!r}.")
    return key.removeprefix("metadata.")
