import multiprocessing
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hybrid_rag import Embedder
from hybrid_rag.models.onnx import sessions
from tests.texts import PARAGRAPHS, QUERIES

TEXTS = [*QUERIES, *PARAGRAPHS[:3]]


@pytest.fixture
def embedder(monkeypatch):
    monkeypatch.setattr(sessions, "usable_cores", lambda: 3)
    monkeypatch.setattr(sessions, "CROWDED_SECONDS", 0)
    model = Embedder("sentence-transformers/all-MiniLM-L6-v2")
    model._runtime._sessions._crowded_until = 0
    model.embed_query("oak")
    assert model._runtime._sessions in sessions._pooled
    return model


def test_a_text_gets_the_same_bits_alone_in_a_batch_and_among_other_callers(embedder):
    expected = embedder.embed_queries(TEXTS)
    assert np.array_equal([*map(embedder.embed_query, TEXTS)], expected)
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal([*pool.map(embedder.embed_query, TEXTS)], expected)


def test_a_pool_that_does_not_get_its_cores_is_left_alone(embedder, monkeypatch):
    monkeypatch.setattr(sessions, "CROWDED_SECONDS", 1000)
    monkeypatch.setattr(sessions.time, "process_time", lambda: 0.0)
    embedder.embed_query("elm")
    sessions._pooled.clear()
    embedder.embed_query("elm")
    assert not sessions._pooled
    embedder._runtime._sessions._crowded_until = 0


def test_nothing_spins_after_a_query(embedder):
    embedder.embed_query("elm")
    before = time.process_time()
    time.sleep(0.5)
    assert time.process_time() - before < 0.25


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_both_sides_of_a_fork_go_on(embedder):
    expected = embedder.embed_query("elm")

    def same():
        assert np.array_equal(embedder.embed_query("elm"), expected)

    child = multiprocessing.get_context("fork").Process(target=same, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0
    same()
