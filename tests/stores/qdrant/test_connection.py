"""The real client, against a server that is slow, busy, strict or locked."""

import asyncio
import pickle
import threading
import traceback
from types import SimpleNamespace

import grpc
import pytest
from qdrant_client import AsyncQdrantClient, QdrantClient

from hybrid_rag import Document, HybridIndex
from hybrid_rag.errors import InputError, StorageError
from hybrid_rag.stores.qdrant import connection, store
from tests.fakes import WordEmbedder, ids
from tests.stores.qdrant.grpc_stand_in import over_grpc
from tests.stores.qdrant.stand_in import Refusal

pytestmark = pytest.mark.filterwarnings("ignore:Api key is used with an insecure connection")
SEARCH, UPSERT = "post_points_query_batch", "put_points"


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(connection, "time", SimpleNamespace(sleep=taken.append))
    return taken


@pytest.fixture
def index(server):
    with server.connect(embedder=None) as index:
        index.add([Document("cat", id="cat")])
        server.routes()
        yield index


def failing(route, *errors):
    left = list(errors)

    def hook(called):
        if called == route and left:
            raise left.pop(0)

    return hook


@pytest.mark.parametrize(
    "error",
    [
        *(Refusal(status, "busy") for status in (408, 429, 500, 502, 503)),
        Refusal(429, "busy", {"Retry-After": "Fri, 01 Jan 2027 00:00:00 GMT"}),
        ConnectionError(),
    ],
)
def test_a_passing_fault_is_retried_with_growing_pauses(server, index, pauses, error):
    server.before = failing(SEARCH, error, error, error)
    assert ids(index.search("cat")) == ["cat"]
    assert len(pauses) == 3 and 0.25 <= pauses[0] < pauses[1] < pauses[2] <= 1.5


def test_retry_after_is_obeyed_up_to_a_limit(server, index, pauses):
    server.before = failing(SEARCH, *(Refusal(429, "busy", {"Retry-After": s}) for s in (7, 9999)))
    assert ids(index.search("cat")) == ["cat"]
    assert pauses == [7, 30]


@pytest.mark.parametrize(("status", "attempts"), [(503, 5), (400, 1), (403, 1), (404, 1)])
def test_retries_are_bounded_and_the_error_names_the_cause(server, index, pauses, status, attempts):
    server.before = failing(SEARCH, *[Refusal(status, "the cause")] * 9)
    with pytest.raises(StorageError, match=rf"collection 'c'.*HTTP {status}.*the cause"):
        index.search("cat")
    assert server.routes().count(SEARCH) == attempts


def test_a_write_whose_answer_is_lost_happens_once(server, pauses):
    server.after = failing("put", ConnectionError())
    index = server.connect(embedder=None)
    server.after = failing(UPSERT, ConnectionError())
    index.add(["cat", "dog"])
    assert len(index) == 2
    server.after = failing("post_points_delete", ConnectionError())
    assert index.clear() == 2 and len(index) == 0 and len(pauses) == 3


def test_a_request_without_an_answer_times_out(server, index):
    assert index.store.collection.call.client.init_options["timeout"] == 60
    impatient, release = server.connect(timeout=1, retries=0), threading.Event()
    server.before = lambda route: release.wait(30)
    with pytest.raises(StorageError, match=r"collection 'c'.*ReadTimeout"):
        impatient.search("cat")
    release.set()


def test_a_write_is_applied_before_it_returns(server, index, pauses):
    index.add(["dog " * 9])
    index.delete(["cat"])
    writes = {UPSERT, "post_points_delete", "post_points_batch"}
    assert {(r, "wait=true" in q) for r, q, _ in server.log if r in writes} == {
        (route, True) for route in writes
    }
    queued = {"operation_id": 0, "status": "wait_timeout"}
    server.after = lambda route: route == UPSERT and queued
    with pytest.raises(StorageError, match="has not applied it yet"):
        index.add(["bird"])


def test_requests_stay_below_the_size_cap(server, index, monkeypatch):
    assert connection.REQUEST_BYTES < server.cap == 32 << 20
    server.cap = 16_000
    monkeypatch.setattr(connection, "REQUEST_BYTES", server.cap // 4)
    monkeypatch.setattr(store, "IDS_PER_REQUEST", 100)
    index.add([Document("猫", id=str(i), payload="猫" * 500) for i in range(40)])
    assert len(index.search_batch([f"猫 {i}" for i in range(60)], 1)) == 60
    assert index.delete(map(str, range(500, 9, -1)), filter={"a": None}) == 30
    assert len(index) == 11
    with pytest.raises(StorageError, match=r"collection 'c'.*larger than allowed"):
        index.add([Document("one that no request can hold", payload="x" * server.cap)])


def test_strict_mode_with_tight_limits(server):
    limits = {"max_query_limit": 7, "upsert_max_batchsize": 5, "search_max_batchsize": 3}
    server.strict = server.strict | limits | {"max_payload_index_count": 6}
    index, embedded = server.connect(embedder=WordEmbedder()), HybridIndex(embedder=WordEmbedder())
    documents = [
        Document(f"cat {i}", id=str(i), metadata={"a": i, "b": -i, "c": f"v{i}"}) for i in range(24)
    ]
    for each in (index, embedded):
        each.add(documents)
        assert each.delete(filter={"b": {"$lt": -20}}) == 3
    for filter in (None, {"a": {"$gt": 9}}, {"b": {"$gt": -9}}, {"c": {"$lt": "v2"}}, {"d": None}):
        found, wanted = (each.search("cat 12", 15, filter=filter) for each in (index, embedded))
        assert ids(found) == ids(wanted) != []
    assert index.refresh(full=True) == 21
    assert len(server.collections["c"].schema) == 5


def test_the_key_is_sent_and_never_shown(server):
    server.key = key = "".join(["right", "-secret"])
    index = server.connect(embedder=WordEmbedder(), api_key=key)
    index.add(["cat"])
    stored = server.collections["c"].metadata
    assert "secret" not in repr([index, vars(index), index.info(), index.pipeline(), stored])
    with pytest.raises(StorageError, match="cannot be pickled"):
        pickle.dumps(index.store)
    unsendable = QdrantClient(server.url, api_key=f"{key}\n", check_compatibility=False)
    for target, wrong in ((server.url, None), (server.url, "echoed-secret"), (unsendable, None)):
        server.routes()
        with pytest.raises(StorageError, match=r"collection 'c'.*Check the API key") as caught:
            HybridIndex.from_qdrant(target, "c", api_key=wrong)
        assert "secret" not in "".join(traceback.format_exception(caught.value))
        assert caught.value.__context__ is None and len(server.routes()) <= 1


def test_grpc_faults_are_told_apart(pauses):
    codes = []

    class Faults(grpc.ServerInterceptor):
        def intercept_service(self, proceed, details):
            if not codes:
                return proceed(details)
            code = codes.pop()
            return grpc.unary_unary_rpc_method_handler(lambda _, call: call.abort(code, "cause"))

    with over_grpc(QdrantClient(":memory:"), interceptors=[Faults()]) as client:
        index = HybridIndex.from_qdrant(client, "c", embedder=None)
        codes += [grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED]
        index.add(["cat"])
        codes.append(grpc.StatusCode.UNAUTHENTICATED)
        with pytest.raises(StorageError, match=r"'c': UNAUTHENTICATED, cause Check the API key"):
            index.search("cat")
    assert len(pauses) == 2


async def test_searches_wait_together_and_leave_the_loop_free(server, index):
    """The server answers only once three searches and this coroutine have all arrived."""
    client = AsyncQdrantClient(server.url, check_compatibility=False)
    index, meeting = HybridIndex.from_qdrant(client, "c", retries=0), threading.Barrier(4)
    server.before = lambda route: route == SEARCH and meeting.wait(20)
    searches = asyncio.gather(*(index.asearch("cat") for _ in range(3)))
    while meeting.n_waiting < 3 and not searches.done():
        await asyncio.sleep(0.01)
    meeting.wait(20)
    assert list(map(ids, await searches)) == [["cat"]] * 3


def test_a_callers_client_stays_open():
    client = QdrantClient(":memory:")
    HybridIndex.from_qdrant(client, "c", embedder=None).close()
    assert client.collection_exists("c")


@pytest.mark.parametrize(
    ("target", "name", "options", "message"),
    [
        (" ", "c", {}, "URL is empty"),
        ("ftp://user:secret@127.0.0.1", "c", {}, "must look like https://host:6333.$"),
        (6333, "c", {}, "not a int"),
        (":memory:", "", {}, "must be a name"),
        (":memory:", "c", {"retries": -1}, "retries"),
        (":memory:", "c", {"api_key": "secret\n"}, "no line break or space around it.$"),
        (":memory:", "c", {"api_key": "sécret"}, "must be ASCII"),
        (":memory:", "c", {"timeout": 0}, "timeout"),
        (":memory:", "c", {"shards": 2}, "no setting 'shards'"),
        (QdrantClient(":memory:"), "c", {"api_key": "k"}, "api_key goes with a URL"),
    ],
)
def test_bad_arguments_are_named(target, name, options, message):
    with pytest.raises(InputError, match=message):
        HybridIndex.from_qdrant(target, name, embedder=None, **options)
