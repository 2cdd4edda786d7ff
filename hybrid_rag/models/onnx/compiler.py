"""Picks the fastest graph that stays faithful to fp32 on this CPU."""

import logging
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from hybrid_rag.models.onnx.architecture import Architecture
from hybrid_rag.models.onnx.cache import cached_graph
from hybrid_rag.models.onnx.graph import Graph, Precision
from hybrid_rag.models.onnx.probes import PAIRS
from hybrid_rag.models.onnx.sessions import open_session
from hybrid_rag.models.onnx.weights import Floats
from hybrid_rag.models.tokenizer import Tokenizer

logger = logging.getLogger(__name__)

MIN_COSINE = 0.9986  # mean over the probes; real text measures up to 0.0005 lower
MAX_LOGIT_ERROR = 0.03  # root mean square, as a share of the probes' spread
_FP32 = Precision("fp32")


@cache
def int8_saturates() -> bool:
    """Whether full-range int8 products overflow here, as they do on x86 without VNNI."""
    ones = np.ones((16, 64), np.float32)

    def build() -> bytes:  # cached, since onnx takes most of a second to import
        graph = Graph(Precision("int8"))
        output = graph.linear(graph.input("x", np.float32, 3), ones, None, "attention")
        return graph.serialize([output])

    [sums] = open_session(cached_graph("saturation", build)).run(None, {"x": ones[None]})
    return not np.allclose(sums, 64, rtol=0.01)


def load_graph(model: Architecture, tokenizer: Tokenizer, identity: object) -> bytes:
    facts = identity, model.config, model.head, int8_saturates()
    return cached_graph(facts, lambda: _compile(model, tokenizer))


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
