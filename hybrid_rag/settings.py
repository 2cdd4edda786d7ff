"""Reconciles the arguments that an index is opened with and the settings that it has stored."""

import hashlib
import json
import unicodedata
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

from hybrid_rag.analysis import Analyzer
from hybrid_rag.analysis.chinese import segmenter_fingerprint
from hybrid_rag.analysis.schema import Schema, checked_fields
from hybrid_rag.arguments import DEFAULT
from hybrid_rag.errors import InputTypeError, SettingsError
from hybrid_rag.lexical.formula import BM25Parameters
from hybrid_rag.models.splade import Splade
from hybrid_rag.models.vectorizer import Vectorizer
from hybrid_rag.stores.contract import Analyze
from hybrid_rag.stores.vector_index import VectorIndex

ANALYSIS_VERSION = 2  # raise it when any text's terms change, so that saved postings are rebuilt


@dataclass(frozen=True)
class Settings:
    schema: Schema
    parameters: BM25Parameters
    vectorizer: Vectorizer | None
    splade: Splade | None
    fingerprint: str | None  # of everything that decides a text's terms
    defaults: Mapping[str, Any]  # of `search`
    changes: dict[str, Any]  # to be stored


def given(embedder: Any, **others: Any) -> dict[str, Any]:
    """The arguments that were not left out."""
    named = {name: value for name, value in others.items() if value is not None}
    return named if embedder is DEFAULT else {"embedder": embedder, **named}


def resolve(
    stored: Mapping[str, Any],
    embedder: Any = DEFAULT,
    analyzer: Analyze | None = None,
    fields: Mapping[str, float] | None = None,
    vector_index: VectorIndex | None = None,
    splade: Any = None,
    **bm25: float,
) -> Settings:
    """What is given wins and is stored, but no embedder takes over another's vectors."""
    parameters = BM25Parameters(**{**stored.get("bm25", {}), **bm25})
    analyzer = _stored_analyzer(stored.get("analyzer")) if analyzer is None else analyzer
    described = _describe(analyzer)
    wanted: dict[str, Any] = {"bm25": asdict(parameters), "analyzer": described}
    if fields is not None and (fields := checked_fields(fields)) != stored.get("fields", {}):
        wanted["fields"] = fields
    schema = Schema(analyzer, wanted.get("fields", stored.get("fields", {})))
    if vector_index is not None:
        if not isinstance(vector_index, VectorIndex):
            raise InputTypeError(f"vector_index must be a VectorIndex, not {vector_index!r}.")
        wanted["vector_index"] = asdict(vector_index)
    splade = stored.get("splade") if splade is None else splade
    if splade is not None:
        splade = splade if isinstance(splade, Splade) else Splade(splade)
        wanted["splade"] = splade.name

    record, vectorizer = stored.get("embedder"), None
    if embedder is not None and not (embedder is DEFAULT and "embedder" in stored and not record):
        vectorizer = Vectorizer(embedder, record)
    if vectorizer is not None and record and "dimensions" in stored:
        vectorizer.check(record, load=False)
        if vectorizer.record["options"] is not None:  # the same model may have moved
            wanted["embedder"] = {**record, **vectorizer.record}
    elif vectorizer is not None or not record:
        wanted["embedder"] = vectorizer and vectorizer.record

    changes = {key: value for key, value in wanted.items() if stored.get(key, DEFAULT) != value}
    fingerprint, defaults = _fingerprint(described, schema), stored.get("defaults", {})
    return Settings(schema, parameters, vectorizer, splade, fingerprint, defaults, changes)


def require_same_terms(stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """On a server the terms are shared, so one worker's analyzer or fields cannot simply win."""
    if "analyzer" not in stored:  # nothing has been indexed
        return
    if "analyzer" in given and stored["analyzer"] != _describe(given["analyzer"]):
        raise SettingsError(
            "The collection was indexed with another analyzer. Leave out analyzer= to use that "
            "one, or pass reanalyze=True to index every document again with yours."
        )
    if "fields" in given and (fields := stored.get("fields", {})) != checked_fields(
        given["fields"]
    ):
        raise SettingsError(
            f"The collection was indexed with fields={fields}. Leave out fields= to use those, "
            "or pass reanalyze=True to index every document again with yours."
        )


def probed_embedder(embedder: Any) -> dict[str, Any] | None:
    """The record of the embedder that is said to have made another program's vectors."""
    if embedder is DEFAULT:
        raise SettingsError(
            "A collection does not record its embedding model. To adopt it, pass that model as "
            "embedder=, or None to search by keywords and your own vectors."
        )
    return None if embedder is None else Vectorizer(embedder, None).probed_record()


def _stored_analyzer(described: Mapping[str, Any] | None) -> Analyzer:
    if described is None:
        return Analyzer()
    if described["segmenter"] or described["function"]:
        own = described["function"] or "Analyzer(segmenter=...)"
        raise SettingsError(f"The index was built with your own {own}. Pass it again as analyzer=.")
    return Analyzer(**described["arguments"])


def _describe(analyzer: Analyze) -> dict[str, Any]:
    if type(analyzer) is Analyzer:
        segmenter = analyzer.segmenter and segmenter_fingerprint(analyzer.segmenter)
        return {"arguments": analyzer.settings, "segmenter": segmenter, "function": None}
    if not callable(analyzer):
        kind = type(analyzer).__name__
        raise InputTypeError(
            f"analyzer must be an Analyzer or a function from text to terms, not a {kind}."
        )
    name = getattr(analyzer, "__qualname__", type(analyzer).__name__)
    return {"arguments": None, "segmenter": None, "function": name}


def _fingerprint(described: Mapping[str, Any], schema: Schema) -> str | None:
    """None for a user's function: nothing would show that it had been edited."""
    if described["function"]:
        return None
    parts = [described, schema.names, _library_versions(), ANALYSIS_VERSION]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@cache
def _library_versions() -> list[str]:
    from importlib.metadata import version

    return [unicodedata.unidata_version, *map(version, ("PyStemmer", "rjieba", "opencc", "regex"))]
