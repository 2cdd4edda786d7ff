"""Built graphs, kept in the user's cache folder."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress

import onnxruntime

from hybrid_rag.files import cache_folder, replacing

logger = logging.getLogger(__name__)

_VERSION = 2  # raise it when a change to the builders changes their graphs


def cached_graph(facts: object, build: Callable[[], bytes]) -> bytes:
    """The graph that `facts` name, or a new one if that is missing or fails its checksum."""
    name = hashlib.sha256(repr((facts, onnxruntime.__version__, _VERSION)).encode()).hexdigest()
    path = cache_folder() / "graphs" / f"{name}.graph"
    with suppress(OSError), path.open("rb") as file:
        checksum, graph = file.read(32), file.read()
        if hashlib.sha256(graph).digest() == checksum:
            return graph
    graph = build()
    try:
        with replacing(path) as file:
            file.writelines([hashlib.sha256(graph).digest(), graph])
    except OSError as error:
        logger.info("The model's graph will be built again next time: %s", error)
    return graph
