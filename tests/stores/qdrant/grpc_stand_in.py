"""Qdrant's gRPC API on the loopback interface, over the client's local mode.

Every request and answer passes through the real messages, so what they cannot carry is lost here
as it would be on the way to a server.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import grpc
from qdrant_client import QdrantClient, models
from qdrant_client import grpc as wire
from qdrant_client.conversions.conversion import GrpcToRest as Read
from qdrant_client.conversions.conversion import RestToGrpc as Write
from qdrant_client.conversions.conversion import grpc_to_payload

DONE = wire.UpdateResult(status=wire.UpdateStatus.Completed)
WRITTEN = wire.PointsOperationResponse(result=DONE)
CHANGED = wire.CollectionOperationResponse(result=True)


def field(message, name, convert):
    return convert(getattr(message, name)) if message.HasField(name) else None


def wanted(request):
    return {
        "with_payload": Read.convert_with_payload_selector(request.with_payload),
        "with_vectors": Read.convert_with_vectors_selector(request.with_vectors),
    }


class Collections(wire.CollectionsServicer):
    def __init__(self, local):
        self.local = local

    def CollectionExists(self, request, _):
        exists = self.local.collection_exists(request.collection_name)
        return wire.CollectionExistsResponse(result=wire.CollectionExists(exists=exists))

    def Create(self, request, _):
        self.local.create_collection(
            request.collection_name,
            Read.convert_vectors_config(request.vectors_config),
            Read.convert_sparse_vector_config(request.sparse_vectors_config),
            metadata=grpc_to_payload(request.metadata),
        )
        return CHANGED

    def Get(self, request, _):
        info = self.local.get_collection(request.collection_name)
        return wire.GetCollectionInfoResponse(result=Write.convert_collection_info(info))

    def Update(self, request, _):
        metadata = grpc_to_payload(request.metadata)
        self.local.update_collection(request.collection_name, metadata=metadata)
        return CHANGED


class Points(wire.PointsServicer):
    def __init__(self, local):
        self.local = local

    def CreateFieldIndex(self, request, _):
        return WRITTEN

    def CreateVectorName(self, request, _):
        if request.HasField("sparse_config"):
            modifier = field(request.sparse_config, "modifier", Read.convert_modifier)
            sparse = models.SparseVectorNameConfig(sparse={"modifier": modifier})
            self.local.create_vector_name(request.collection_name, request.vector_name, sparse)
            return WRITTEN
        dense = request.dense_config
        config = models.DenseVectorConfig(
            size=dense.size,
            distance=Read.convert_distance(dense.distance),
            multivector_config=field(dense, "multivector_config", Read.convert_multivector_config),
        )
        named = models.DenseVectorNameConfig(dense=config)
        self.local.create_vector_name(request.collection_name, request.vector_name, named)
        return WRITTEN

    def Upsert(self, request, _):
        points = list(map(Read.convert_point_struct, request.points))
        self.local.upsert(request.collection_name, points)
        return WRITTEN

    def Delete(self, request, _):
        self.local.delete(request.collection_name, Read.convert_points_selector(request.points))
        return WRITTEN

    def UpdateBatch(self, request, _):
        operations = list(map(Read.convert_points_update_operation, request.operations))
        self.local.batch_update_points(request.collection_name, operations)
        return wire.UpdateBatchResponse(result=[DONE] * len(operations))

    def Get(self, request, _):
        ids = list(map(Read.convert_point_id, request.ids))
        found = self.local.retrieve(request.collection_name, ids, **wanted(request))
        return wire.GetResponse(result=map(Write.convert_retrieved_point, found))

    def Scroll(self, request, _):
        found, offset = self.local.scroll(
            request.collection_name,
            field(request, "filter", Read.convert_filter),
            request.limit,
            offset=field(request, "offset", Read.convert_point_id),
            **wanted(request),
        )
        return wire.ScrollResponse(
            result=map(Write.convert_retrieved_point, found),
            next_page_offset=offset and Write.convert_extended_point_id(offset),
        )

    def Count(self, request, _):
        filter = field(request, "filter", Read.convert_filter)
        count = self.local.count(request.collection_name, filter).count
        return wire.CountResponse(result=wire.CountResult(count=count))

    def QueryBatch(self, request, _):
        queries = list(map(Read.convert_query_points, request.query_points))
        answers = self.local.query_batch_points(request.collection_name, queries)
        found = (
            wire.BatchResult(result=map(Write.convert_scored_point, a.points)) for a in answers
        )
        return wire.QueryBatchResponse(result=found)


@contextmanager
def over_grpc(local, **options):
    """A real client that reaches `local` by gRPC. One thread serves, as local mode needs."""
    with ThreadPoolExecutor(1) as pool:
        server = grpc.server(pool, **options)
        wire.add_CollectionsServicer_to_server(Collections(local), server)
        wire.add_PointsServicer_to_server(Points(local), server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        address = {"host": "127.0.0.1", "port": port, "grpc_port": port}
        try:
            client = QdrantClient(
                **address, prefer_grpc=True, timeout=60, check_compatibility=False
            )
            with closing(client):
                yield client
        finally:
            server.stop(None).wait()
