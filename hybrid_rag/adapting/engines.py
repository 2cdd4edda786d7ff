"""An adapter's engine, an index or a chain of stages: opened from arguments, and searched."""

from collections.abc import Collection, Iterable
from inspect import signature
from typing import Any

from hybrid_rag.errors import InputError, InputTypeError
from hybrid_rag.index import HybridIndex
from hybrid_rag.pipelines import Rerankers
from hybrid_rag.results import Hits
from hybrid_rag.stages import Stage

Engine = HybridIndex | Stage[Any, Any]

SETTINGS = (*signature(HybridIndex).parameters, "collection_name")
_RERANKERS = Rerankers()


def refuse_unknown(given: Iterable[str], known: Collection[str], taker: str) -> None:
    """Frameworks drop arguments that they do not know, and a dropped filter is a leak."""
    if unknown := set(given).difference(known):
        takes = f" It takes: {', '.join(known)}." if known else ""
        raise InputTypeError(f"{taker} has no argument {min(unknown)!r}.{takes}")


def open_engine(engine: Any, /, **settings: Any) -> Engine:
    """`engine`, or else an index opened with the settings: on Qdrant, if they name a collection."""
    if engine is None and "collection_name" in settings:
        return _on_qdrant(**settings)
    if unknown := settings.keys() - SETTINGS:
        raise InputTypeError(
            f"Unknown argument {min(unknown)!r}: it is neither the class's own nor one of the "
            f"index's settings, {', '.join(SETTINGS)}."
        )
    if engine is None:
        return HybridIndex(**settings)
    if not isinstance(engine, HybridIndex | Stage):
        kind = type(engine).__name__
        raise InputTypeError(f"index must be a HybridIndex or a chain of stages, not a {kind}.")
    if settings:
        raise InputError(f"index= has its own settings; give {min(settings)}= to HybridIndex.")
    return engine


def _on_qdrant(collection_name: str, **settings: Any) -> HybridIndex:
    """Where the collection is goes by the names that the frameworks' Qdrant stores use."""
    places = {name: settings.pop(name, None) for name in ("client", "url", "location", "path")}
    given = [(name, place) for name, place in places.items() if place is not None]
    if len(given) != 1:
        raise InputError("collection_name= needs one of client=, url=, location= and path=.")
    [(name, place)] = given
    if name == "path" or place == ":memory:":
        from qdrant_client import QdrantClient

        place = QdrantClient(path=str(place)) if name == "path" else QdrantClient(place)
    return HybridIndex.from_qdrant(place, collection_name, **settings)


def as_index(engine: Engine) -> HybridIndex:
    if not isinstance(engine, HybridIndex):
        raise InputTypeError("This needs a HybridIndex; a chain of stages only searches.")
    return engine


def search(engine: Engine, queries: Iterable[str], k: int, **options: Any) -> list[Hits]:
    """`HybridIndex.search_batch`, on a chain too. An option that is None is left out.

    With no queries, it only checks the options.
    """
    options = {name: value for name, value in options.items() if value is not None}
    if isinstance(engine, Stage):
        if fixed := options.keys() & {"mode", "fusion"}:
            raise InputError(f"{min(fixed)}= needs a HybridIndex; a chain has its own.")
        engine = _RERANKERS.after(engine, options.pop("rerank", False))
    return engine.search_batch(queries, k, **options)
