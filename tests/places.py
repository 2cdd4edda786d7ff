"""The adapters' settings for each kind of store."""

import pytest

QDRANT = {"collection_name": "test", "location": ":memory:"}  # qdrant-client's local mode
PLACES = {"embedded": {}, "qdrant": QDRANT}

everywhere = pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
