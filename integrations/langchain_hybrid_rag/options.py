"""Keyword arguments: which open an index, which shape a search, and which are mistakes."""

from collections.abc import Collection, Iterable, Mapping
from inspect import signature
from typing import Any

from hybrid_rag import HybridIndex
from hybrid_rag.errors import InputError, InputTypeError
from hybrid_rag.stages import Searchable
from langchain_hybrid_rag.embeddings import unwrapped

SETTINGS = (*signature(HybridIndex).parameters, "embedding")
SEARCH_OPTIONS = ("mode", "fusion", "rerank", "candidates")


def refuse_unknown(given: Iterable[str], known: Collection[str], taker: str) -> None:
    """LangChain drops arguments that it does not know, and a dropped filter is a leak."""
    if unknown := sorted(set(given).difference(known)):
        raise InputTypeError(
            f"{taker} has no argument {unknown[0]!r}. It takes: {', '.join(known)}."
        )


def chosen(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """The search options that are set. A later layer wins."""
    return {
        name: layer[name]
        for layer in layers
        for name in SEARCH_OPTIONS
        if layer.get(name) is not None
    }


def open_index(index: Any, arguments: dict[str, Any]) -> Any:
    """`index`, or else one opened with the settings, which are taken out of `arguments`."""
    settings = {name: unwrapped(arguments.pop(name)) for name in SETTINGS if name in arguments}
    if "embedding" in settings:
        if "embedder" in settings:
            raise InputError("embedding= and embedder= are the same setting; give one.")
        settings["embedder"] = settings.pop("embedding")
    if index is None:
        return HybridIndex(**settings)
    if not isinstance(index, Searchable):
        kind = type(index).__name__
        raise InputTypeError(f"index must be a HybridIndex or a chain of stages, not a {kind}.")
    if settings:
        raise InputError(f"index= has its own settings; give {min(settings)}= to HybridIndex.")
    return index
