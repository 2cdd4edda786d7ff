"""Keyword arguments: which open an index, and which shape a search."""

from collections.abc import Mapping
from typing import Any

from hybrid_rag.adapting.engines import Engine, open_engine
from hybrid_rag.errors import InputError
from langchain_hybrid_rag.embeddings import unwrapped

SEARCH_OPTIONS = ("mode", "fusion", "rerank", "candidates")


def chosen(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """The search options that are set. A later layer wins."""
    return {
        name: layer[name]
        for layer in layers
        for name in SEARCH_OPTIONS
        if layer.get(name) is not None
    }


def open_index(index: Any, settings: Mapping[str, Any]) -> Engine:
    """`index`, or else one opened with the settings. LangChain calls the embedder `embedding`."""
    if {"embedding", "embedder"} <= settings.keys():
        raise InputError("embedding= and embedder= are the same setting; give one.")
    names = {"embedding": "embedder"}
    return open_engine(index, **{names.get(n, n): unwrapped(v) for n, v in settings.items()})
