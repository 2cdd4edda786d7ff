"""ONNX Runtime sessions. Many sequences take a core each, and a lone one takes several."""

import os
import threading
import time
from collections.abc import Mapping
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import onnxruntime

from hybrid_rag.threads import usable_cores

MOST_THREADS = 4  # a query's matrices are too small for more
CROWDED_SECONDS = 1.0


def open_session(graph: bytes, threads: int = 1) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # as each run ends
    options.enable_mem_pattern = False  # it would keep a plan for every sequence length
    # Graphs are built fused. The optimizer would add SkipLayerNormalization, which measured
    # several times slower than the two nodes that it replaces.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class Sessions:
    """Both ways to run a graph give the same bits."""

    def __init__(self, graph: bytes) -> None:
        self._graph = graph
        self._crowded_until = 0.0
        self._share = 1.0  # of its threads' time that the pool has lately been given

    def run(self, feed: Mapping[str, Any]) -> Any:
        """On the calling thread."""
        return self._session.run(None, feed)[0]

    def run_alone(self, feed: Mapping[str, Any]) -> Any:
        """On a pool of threads, unless other callers or processes want the cores too.

        A pool waits for its slowest thread, so on a busy machine it is slower than none.
        """
        threads = min(usable_cores(), MOST_THREADS)
        if threads == 1 or time.monotonic() < self._crowded_until:
            return self.run(feed)
        if not _cores.acquire(blocking=False):
            self._crowded_until = time.monotonic() + CROWDED_SECONDS
            return self.run(feed)
        try:
            if self not in _pooled:
                _pooled[self] = open_session(self._graph, threads)
            wall, busy = time.perf_counter(), time.process_time()
            output = _pooled[self].run(None, feed)[0]
            share = (time.process_time() - busy) / (time.perf_counter() - wall) / threads
        finally:
            _cores.release()
        self._share += (share - self._share) / 3
        if self._share < 0.8:
            self._crowded_until = time.monotonic() + CROWDED_SECONDS
        return output

    @cached_property
    def _session(self) -> Any:
        return open_session(self._graph)


_cores = threading.Lock()
_pooled: WeakKeyDictionary[Sessions, Any] = WeakKeyDictionary()


def _before_fork() -> None:
    """A pool's threads would not exist in the child. Both sides open theirs again."""
    _cores.acquire()
    _pooled.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_cores.release, after_in_child=_cores.release
    )
