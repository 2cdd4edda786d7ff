import dataclasses
import datetime
from pathlib import PurePosixPath

import numpy as np
import pytest

from hybrid_rag import Document, HybridRagError


def test_the_id_is_a_hash_of_every_field():
    fields = [
        {},
        {"title": "t"},
        {"metadata": {"t": 1}},
        {"source": "t"},
        {"index_text": "t"},
        {"payload": "t"},
    ]
    assert len({Document("x", **field).id for field in fields}) == len(fields)
    assert (
        Document("x", metadata={"a": 1, "b": 2}).id == Document("x", metadata={"b": 2, "a": 1}).id
    )


def test_it_is_frozen_and_keeps_its_own_metadata():
    metadata = {"tags": ["a"]}
    document = Document("x", metadata=metadata)
    metadata["tags"].append("b")
    assert document.metadata == {"tags": ["a"]}
    with pytest.raises(dataclasses.FrozenInstanceError):
        document.text = "y"


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        (datetime.date(2025, 3, 1), "2025-03-01"),
        (datetime.datetime.fromisoformat("2025-03-01T08:00+08:00"), "2025-03-01T00:00:00+00:00"),
        (np.datetime64("2025-03-01T08:00", "ns"), "2025-03-01T08:00:00"),
        ((1, np.int64(2), np.float32(0.5), np.bool_(True)), [1, 2, 0.5, True]),
        (np.arange(2), [0, 1]),
        (float("nan"), None),
        ({1: PurePosixPath("a/b")}, {"1": "a/b"}),
    ],
)
def test_metadata_becomes_json(given, stored):
    assert repr(Document("x", metadata={"v": given}).metadata["v"]) == repr(stored)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"text": None}, "text must be a string"),
        ({"text": "x", "id": 7}, "id must be a string"),
        ({"text": "x", "id": ""}, "id is empty"),
        ({"text": "x", "id": "a", "metadata": {"f": print}}, r"'a': metadata\.f"),
        ({"text": "x" * 50_000_001}, "over 50,000,000"),
    ],
)
def test_bad_fields_are_named(fields, cause):
    with pytest.raises(HybridRagError, match=cause):
        Document(**fields)
