"""Picks the fastest graph that stays faithful to fp32 on this CPU, and caches it."""

import hashlib
import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from hybrid_rag.files import cache_folder, replacing
from hybrid_rag.models.onnx.architecture import Architecture
from hybrid_rag.models.onnx.graph import Graph, Precision
from hybrid_rag.models.onnx.probes import PAIRS
from hybrid_rag.models.onnx.sessions import open_session
from hybrid_rag.models.onnx.weights import Floats
from hybrid_rag.models.tokenizer import Tokenizer

logger = logging.getLogger(__name__)

MIN_COSINE = 0.9986  # mean over the probes; real text measures up to 0.0005 lower
MAX_LOGIT_ERROR = 0.03  # root mean square, as a share of the probes' spread
_VERSION = 2  # raise it when a change to the builders changes their graphs
_FP32 = Precision("fp32")


@cache
def int8_saturates() -> bool:
    """Whether full-range int8 products overflow here, as they do on x86 without VNNI."""
    graph, ones = Graph(Precision("int8")), np.ones((16, 64), np.float32)
    output = graph.linear(graph.input("x", np.float32, 3), ones, None, "attention")
    [sums] = open_session(graph.serialize([output])).run(None, {"x": ones[None]})
    return not np.allclose(sums, 64, rtol=0.01)


def load_graph(model: Architecture, tokenizer: Tokenizer, identity: object) -> bytes:
    """The graph from the cache, or a new one if that is missing or fails its checksum."""
    facts = identity, model.config, model.head, int8_saturates(), onnxruntime.__version__, _VERSION
    path = cache_folder() / "graphs" / f"{hashlib.sha256(repr(facts).encode()).hexdigest()}.graph"
    if cached := _read(path):
        return cached
    graph = _compile(model, tokenizer)
    try:
        with replacing(path) as file:
            file.writelines([hashlib.sha256(graph).digest(), graph])
    except OSError as error:
        logger.info("The model's graph will be built again next time: %s", error)
    return graph


def _read(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            checksum, graph = file.read(32), file.read()
    except OSError:
        return None
    return graph if hashlib.sha256(graph).digest() == checksum else None


def _ladder() -> list[Precision]:
    """Precisions, fastest first."""
    if int8_saturates():  # and block-wise int8 is slower than fp32
        return [Precision("int7"), Precision("uint8"), Precision("uint8", fp32=("down",))]
    return [
        Precision("int8"),
        Precision("int8", blockwise=("down",)),
        Precision("int8", blockwise=("qkv", "attention", "up", "down")),
    ]


def _compile(model: Architecture, tokenizer: Tokenizer) -> bytes:
    queries, passages = zip(*PAIRS, strict=True)
    mismatched = zip(queries[1:], passages, strict=False)
    probes = [*PAIRS, *mismatched] if model.head == "logits" else [*queries, *passages]
    feeds = [model.feed(tokenizer(probe)) for probe in probes]
    expected, peaks = _calibrate(model, feeds)
    for precision in _ladder():
        graph = _build(model, precision, peaks)
        session = open_session(graph)
        found = np.array([session.run(None, feed)[0].ravel() for feed in feeds])
        if _faithful(found, expected, logits=model.head == "logits"):
            logger.info("Built the model's graph with %s", precision)
            return graph
    logger.info("Built the model's graph in fp32, since int8 drifts")
    return _build(model, _FP32, peaks)


def _build(model: Architecture, precision: Precision, peaks: Sequence[Floats]) -> bytes:
    graph = Graph(precision, peaks)
    return graph.serialize([model.build(graph)])


def _calibrate(model: Architecture, feeds: Sequence[Any]) -> tuple[Floats, list[Floats]]:
    """The fp32 output for each probe, and each linear layer's largest inputs."""
    graph = Graph(_FP32)
    session = open_session(graph.serialize([model.build(graph), *graph.linear_inputs]))
    outputs, peaks = [], []
    for feed in feeds:
        output, *inputs = session.run(None, feed)
        outputs.append(output.ravel())
        peaks.append([np.abs(values).max(axis=(0, 1)) for values in inputs])
    return np.array(outputs), [np.max(layer, axis=0) for layer in zip(*peaks, strict=True)]


def _faithful(found: Floats, expected: Floats, *, logits: bool) -> bool:
    if logits:
        return bool(np.sqrt(np.mean((found - expected) ** 2)) <= MAX_LOGIT_ERROR * expected.std())
    norms = np.linalg.norm(found, axis=1) * np.linalg.norm(expected, axis=1)
    return bool(np.mean(np.sum(found * expected, axis=1) / norms) >= MIN_COSINE)
