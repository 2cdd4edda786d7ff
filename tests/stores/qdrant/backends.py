"""Every place that an index can be kept in, as a function that opens the same index again."""

import os
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from uuid import uuid4

from qdrant_client import QdrantClient

from hybrid_rag import HybridIndex
from tests.stores.qdrant.grpc_stand_in import over_grpc
from tests.stores.qdrant.stand_in import StandIn

QDRANTS = ["local", "edge", "grpc", *(["server"] if os.environ.get("QDRANT_URL") else [])]
BACKENDS = ["embedded", *QDRANTS]


@contextmanager
def qdrant(backend):
    """A client, and the name of a collection that is not there yet."""
    name = f"test-{uuid4()}"
    with ExitStack() as stack:
        if backend in ("local", "grpc"):
            options = {"location": ":memory:"}
        elif backend == "edge":
            options = {"url": stack.enter_context(StandIn()).url}
        else:
            options = {"url": os.environ["QDRANT_URL"], "api_key": os.environ.get("QDRANT_API_KEY")}
        client = QdrantClient(**options, timeout=60, check_compatibility=False)
        stack.enter_context(closing(client))
        if backend == "grpc":
            client = stack.enter_context(over_grpc(client))
        if backend == "server":
            stack.callback(client.delete_collection, name)
        yield client, name


@contextmanager
def opener(backend, folder):
    with ExitStack() as stack:
        if backend == "embedded":
            make = partial(HybridIndex, folder)
        else:
            make = partial(HybridIndex.from_qdrant, *stack.enter_context(qdrant(backend)))
        yield lambda **settings: stack.enter_context(make(**settings))
