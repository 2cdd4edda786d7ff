"""Builds a shard's vector index, in a process of its own: Edge would stop every thread of ours."""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.errors import StorageError
from hybrid_rag.lexical.segment import Mask
from hybrid_rag.stores.embedded.nearest.scratch import Scratch
from hybrid_rag.stores.embedded.nearest.shard import (
    STEP_COST,
    UNSEEN,
    Contents,
    Counts,
    Read,
    point_ids,
)
from hybrid_rag.stores.vector_index import VectorIndex

if TYPE_CHECKING:
    from hybrid_rag.stores.embedded.nearest.edge import Engine

PROBES = 100
BREADTHS = (64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 4096)


def optimize(
    folder: Path, contents: Contents, live: Mask, read: Read, stop: Event
) -> tuple[Counts, int | None]:
    """Make the closed shard in `folder` hold just the live rows, all of them indexed.

    Gives its new windows and breadth.
    """
    work, room = Scratch(), (0, len(live) - len(contents.windows))
    before = np.pad(contents.windows, room, constant_values=UNSEEN)
    added, retired = np.flatnonzero(live & (before == UNSEEN)), np.flatnonzero(~live)
    windows = np.where(live, np.maximum(before, 0), UNSEEN).astype(np.int32)
    with (work.path / "vectors").open("wb") as file:
        for row, embedding in read(added.tolist()):
            windows[row] = len(embedding.vectors)
            file.write(embedding.vectors.data)
            _unless(stop)
    np.savez(
        work.path / "ids.npz",
        added=point_ids(added, windows[added]),
        retired=point_ids(retired, before[retired]),
        live=point_ids(np.arange(len(windows)), windows),
    )
    job = [str(folder), str(work.path), contents.dimensions, asdict(contents.index)]
    return windows, _in_a_process(job, stop)


def _unless(stop: Event) -> None:
    if stop.is_set():
        raise InterruptedError


def _in_a_process(job: list[Any], stop: Event) -> Any:
    # Not multiprocessing, whose children would import the user's script again.
    path = list(map(str, sys.path))
    code = f"import sys; sys.path = {path!a}; from {__name__} import main; main(sys.argv[1])"
    command, pipe = [sys.executable, "-I", "-c", code, json.dumps(job)], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        try:
            while True:
                _unless(stop)
                try:
                    output, errors = process.communicate(timeout=0.1)
                    break
                except subprocess.TimeoutExpired:
                    continue
        finally:
            process.kill()
    if process.returncode:
        raise StorageError(f"exit status {process.returncode}: {errors[-500:]!r}")
    return json.loads(output)


def main(job: str) -> None:
    from hybrid_rag.stores.embedded.nearest.edge import Engine

    if hasattr(os, "nice"):
        os.nice(10)  # searches come first
    folder, work, dimensions, arguments = json.loads(job)
    index, ids = VectorIndex(**arguments), np.load(Path(work, "ids.npz"))
    engine, added = Engine(Path(folder), dimensions, index), ids["added"].tolist()
    engine.delete(ids["retired"].tolist())
    with Path(work, "vectors").open("rb") as file:
        for start in range(0, len(added), 1024):
            vectors = np.fromfile(file, "<f4", 1024 * dimensions).reshape(-1, dimensions)
            engine.upsert(added[start : start + 1024], vectors)
    engine.optimize()
    breadth = _breadth(engine, index, ids["live"]) if len(engine) else None
    engine.close()
    print(json.dumps(breadth))


def _breadth(engine: "Engine", index: VectorIndex, ids: NDArray[np.int64]) -> int | None:
    """The narrowest search that misses half of what `index.recall` allows; None to scan.

    A probe is the sum of two stored vectors: like a query, it is none of them and lies between.
    """
    if index.kind == "exact" and not index.always_built:
        return None
    pairs = np.random.default_rng(0).choice(ids, (PROBES, 2)).tolist()
    probes = [np.sum(engine.vectors(pair), axis=0).tolist() for pair in pairs]
    probes = [(probe / (np.linalg.norm(probe) or 1)).tolist() for probe in probes]
    truths = [[score for _, score in engine.nearest(probe, 12, None)] for probe in probes]
    for breadth in BREADTHS:
        if not index.always_built and 4 * STEP_COST * breadth > len(ids):
            return None  # a scan is as fast
        missed = sum(
            score < truth[-1]
            for probe, truth in zip(probes, truths, strict=True)
            for _, score in engine.nearest(probe, 12, breadth)
        )
        if missed <= (1 - index.recall) / 2 * 10 * PROBES:
            break
    return breadth
