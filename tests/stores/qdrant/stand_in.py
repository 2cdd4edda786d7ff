"""Qdrant's REST API on the loopback interface, over Qdrant Edge, the server's own engine.

It has the calls that the store makes, with the key check, size cap and strict mode that Qdrant
documents. It has one shard, and optimizes only when told to.
"""

import json
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import qdrant_edge as edge

from hybrid_rag import HybridIndex

Update = edge.UpdateOperation
DONE = {"operation_id": 0, "status": "completed"}
CLOUD = {
    "enabled": True,
    "unindexed_filtering_retrieve": False,
    "unindexed_filtering_update": False,
    "max_payload_index_count": 100,
}


class Refusal(Exception):
    def __init__(self, status, message, headers=()):
        self.status, self.message, self.headers = status, message, dict(headers)


def to_edge(vector):
    if isinstance(vector, dict) and "indices" in vector:
        return edge.SparseVector(vector["indices"], vector["values"])
    return {k: to_edge(v) for k, v in vector.items()} if isinstance(vector, dict) else vector


def from_edge(vector):
    if isinstance(vector, edge.SparseVector):
        return {"indices": vector.indices, "values": vector.values}
    return {k: from_edge(v) for k, v in vector.items()} if isinstance(vector, dict) else vector


def record(point):
    id = point.id if isinstance(point.id, int) else str(point.id)
    return {"id": id, "payload": point.payload, "vector": from_edge(point.vector)}


class Collection:
    def __init__(self, folder, spec, strict):
        self.folder, self.spec, self.schema = folder, spec, {}
        self.strict = spec.get("strict_mode_config", strict) or {}
        self.metadata = spec.get("metadata", {})
        self.vectors, self.sparse = dict(spec.get("vectors", {})), spec.get("sparse_vectors", {})
        dense = {
            name: edge.EdgeVectorParams(each["size"], getattr(edge.Distance, each["distance"]))
            for name, each in (
                {"": self.vectors} if "size" in self.vectors else self.vectors
            ).items()
        }
        sparse = {n: edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf) for n in self.sparse}
        folder.mkdir()
        quantizers = {
            "scalar": edge.ScalarQuantizationConfig(edge.ScalarType.Int8),
            "product": edge.ProductQuantizationConfig(edge.CompressionRatio.X64),
        }
        optimizers = edge.EdgeOptimizersConfig(**spec.get("optimizers_config", {}))
        config = edge.EdgeConfig(
            dense,
            sparse,
            quantization_config=quantizers.get(next(iter(spec.get("quantization_config", [0])))),
            optimizers=optimizers,
            max_search_threads=1,
            wal_enabled=False,
        )
        self.shard = edge.EdgeShard.create(str(folder), config)

    def limit(self, name, value):
        if value > (self.strict.get(name) or value):
            raise Refusal(
                400, f"Bad request: Limit exceeded {value} > {self.strict[name]} ({name})"
            )

    def filter(self, spec):
        if spec is None:
            return None
        if "has_id" in spec:
            return edge.HasIdCondition(set(spec["has_id"]))
        if "key" not in spec:
            return edge.Filter(**{k: list(map(self.filter, parts)) for k, parts in spec.items()})
        if (
            self.strict.get("unindexed_filtering_retrieve") is False
            and spec["key"] not in self.schema
        ):
            raise Refusal(400, f'Bad request: Index required but not found for "{spec["key"]}"')
        if "range" in spec:
            return edge.FieldCondition(spec["key"], range=edge.RangeFloat(**spec["range"]))
        [(kind, value)] = spec["match"].items()
        match = edge.MatchAny(value) if kind == "any" else edge.MatchValue(value)
        return edge.FieldCondition(spec["key"], match=match)

    def get(self, _):
        return {
            "status": "green",
            "optimizer_status": "ok",
            "points_count": self.shard.count(edge.CountRequest()),
            "segments_count": 1,
            "payload_schema": {k: {"data_type": v, "points": 0} for k, v in self.schema.items()},
            "config": {
                "params": {
                    "vectors": self.vectors,
                    "sparse_vectors": self.sparse,
                    "shard_number": self.spec.get("shard_number", 1),
                },
                "hnsw_config": {"m": 16, "ef_construct": 100, "full_scan_threshold": 10_000},
                "optimizer_config": {"default_segment_number": 0, "flush_interval_sec": 5},
                "quantization_config": self.spec.get("quantization_config"),
                "strict_mode_config": self.strict or None,
                "metadata": self.metadata,
            },
        }

    def patch(self, body):
        self.metadata |= body.get("metadata", {})
        for name, change in body.get("vectors", {}).items():
            self.vectors[name] |= change
        for name, change in body.get("sparse_vectors", {}).items():
            self.sparse[name] |= change
        return True

    def put_vectors(self, body, name):
        if "sparse" in body:
            modifier = edge.Modifier.Idf if body["sparse"].get("modifier") == "idf" else None
            self.shard.update(Update.create_sparse_vector(name, modifier))
            self.sparse[name] = body["sparse"]
        else:
            spec, best = body["dense"], edge.MultiVectorConfig(edge.MultiVectorComparator.MaxSim)
            if self.vectors.get(name, spec)["size"] != spec["size"]:
                raise Refusal(400, f"Vector `{name}` already exists with a different configuration")
            distance = getattr(edge.Distance, spec["distance"])
            self.shard.update(Update.create_dense_vector(name, spec["size"], distance, best))
            self.vectors[name] = spec
        return DONE

    def put_index(self, body):
        name, schema = body["field_name"], body["field_schema"]
        kind = schema if isinstance(schema, str) else schema["type"]
        self.limit("max_payload_index_count", len({*self.schema, name}))
        self.shard.update(
            Update.create_field_index(name, getattr(edge.PayloadSchemaType, kind.title()))
        )
        self.schema[name] = kind
        return DONE

    def put_points(self, body):
        self.limit("upsert_max_batchsize", len(body["points"]))
        points = [
            edge.Point(p["id"], to_edge(p["vector"]), p.get("payload")) for p in body["points"]
        ]
        self.shard.update(Update.upsert_points(points))
        return DONE

    def post_points(self, body):
        found = self.shard.retrieve(body["ids"], body["with_payload"], body["with_vector"])
        return list(map(record, found))

    def post_points_scroll(self, body):
        self.limit("max_query_limit", body["limit"])
        request = edge.ScrollRequest(**{**body, "filter": self.filter(body.get("filter"))})
        points, offset = self.shard.scroll(request)
        offset = offset if isinstance(offset, int | None) else str(offset)
        return {"points": list(map(record, points)), "next_page_offset": offset}

    def post_points_count(self, body):
        return {"count": self.shard.count(edge.CountRequest(True, self.filter(body.get("filter"))))}

    def post_points_delete(self, body):
        if "points" in body:
            self.shard.update(Update.delete_points(body["points"]))
        else:
            self.shard.update(Update.delete_points_by_filter(self.filter(body["filter"])))
        return DONE

    def post_points_batch(self, body):
        for operation in body["operations"]:
            if (spec := operation.get("set_payload")) and "points" in spec:
                self.shard.update(Update.set_payload(spec["points"], spec["payload"], spec["key"]))
            elif spec:
                chosen = self.filter(spec["filter"])
                self.shard.update(
                    Update.set_payload_by_filter(chosen, spec["payload"], spec["key"])
                )
            else:
                spec = operation["update_vectors"]
                self.limit("upsert_max_batchsize", len(spec["points"]))
                points = [edge.PointVectors(p["id"], to_edge(p["vector"])) for p in spec["points"]]
                self.shard.update(
                    Update.update_vectors(points, self.filter(spec.get("update_filter")))
                )
        return [DONE] * len(body["operations"])

    def post_points_query_batch(self, body):
        self.limit("search_max_batchsize", len(body["searches"]))
        return list(map(self.post_points_query, body["searches"]))

    def post_points_query(self, spec):
        self.limit("max_query_limit", spec["limit"])
        query, params = spec.get("query"), spec.get("params", {})
        corpus, quantization = params.get("idf", {}).get("corpus"), params.get("quantization", {})
        self.limit("search_max_oversampling", quantization.get("oversampling", 0))
        request = edge.QueryRequest(
            spec["limit"],
            spec.get("offset"),
            query and edge.Query.Nearest(to_edge(query["nearest"]), using=spec.get("using")),
            with_vector=spec.get("with_vector"),
            with_payload=spec.get("with_payload"),
            filter=self.filter(spec.get("filter")),
            params=edge.SearchParams(
                quantization=edge.QuantizationSearchParams(**quantization),
                idf=None if corpus is None else edge.IdfParams(self.filter(corpus)),
            ),
        )
        found = self.shard.query(request)
        return {"points": [{**record(p), "score": p.score, "version": p.version} for p in found]}


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers = 200, {}
        try:
            answer = {"status": "ok", "result": self.server.answer(self, body), "time": 0}
        except Refusal as refusal:
            status, headers = refusal.status, refusal.headers
            answer = {"status": {"error": refusal.message}, "time": 0}
        except ConnectionError:
            return
        data = json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_PUT = do_POST = do_PATCH = respond

    def log_message(self, *arguments):
        pass


class StandIn(ThreadingHTTPServer):
    """`before` and `after` are called with each route, and may raise or wait."""

    request_queue_size = 128

    def __init__(self, *, key=None, strict=CLOUD, cap=32 << 20):
        super().__init__(("127.0.0.1", 0), Handler)
        self.key, self.strict, self.cap = key, strict, cap
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.collections, self.log = {}, []
        self.before = self.after = lambda route: None
        self._folder, self._lock = tempfile.TemporaryDirectory(), threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
        for collection in self.collections.values():
            collection.shard.close()
        self._folder.cleanup()

    def handle_error(self, *arguments):
        pass  # a client that timed out has hung up

    def connect(self, name="c", **settings):
        return HybridIndex.from_qdrant(self.url, name, **settings)

    def routes(self):
        """The calls since this was last asked."""
        log, self.log = self.log, []
        return [route for route, *_ in log]

    def answer(self, request, body):
        url = urlsplit(request.path)
        _, _, name, *path = map(unquote, url.path.split("/"))
        extra = [path.pop()] if path[:1] == ["vectors"] else []
        route = "_".join([request.command.lower(), *path])
        self.log.append((route, url.query, len(body)))
        if self.key and request.headers.get("api-key") != self.key:
            raise Refusal(401, f"Invalid API key or JWT: {request.headers.get('api-key')}")
        if len(body) > self.cap:
            raise Refusal(
                400, f"Payload error: JSON payload ({len(body)} bytes) is larger than allowed"
            )
        self.before(route)
        with self._lock:
            result = self._run(name, route, json.loads(body or "{}"), extra)
        return self.after(route) or result

    def _run(self, name, route, body, extra):
        if route == "get_exists":
            return {"exists": name in self.collections}
        if route == "put":
            if name in self.collections:
                raise Refusal(409, f"Wrong input: Collection `{name}` already exists!")
            folder = Path(self._folder.name, str(len(self.collections)))
            self.collections[name] = Collection(folder, body, self.strict)
            return True
        if name not in self.collections:
            raise Refusal(404, f"Not found: Collection `{name}` doesn't exist!")
        try:
            return getattr(self.collections[name], route)(body, *extra)
        except Refusal:
            raise
        except Exception as error:
            raise Refusal(404 if "No point with id" in str(error) else 400, repr(error)) from error
