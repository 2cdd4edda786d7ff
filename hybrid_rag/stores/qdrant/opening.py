"""Makes a collection, opens one of ours, or adopts one that a framework wrote."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from qdrant_client import QdrantClient, models

from hybrid_rag.errors import InputError, InputTypeError, SettingsError, StorageError
from hybrid_rag.stores.qdrant.collection import FORMAT_VERSION, Collection
from hybrid_rag.stores.qdrant.connection import Connection
from hybrid_rag.stores.qdrant.layouts import LangChain, LlamaIndex, vector_of
from hybrid_rag.stores.qdrant.tags import OURS
from hybrid_rag.stores.qdrant.weights import SPARSE
from hybrid_rag.stores.vector_index import VectorIndex

_CREATION = set(inspect.signature(QdrantClient.create_collection).parameters) - {
    *("self", "collection_name", "vectors_config", "sparse_vectors_config", "metadata"),
    *("sharding_method", "kwargs"),
}
_QUANTIZATIONS = {
    "scalar": models.ScalarQuantization(
        scalar=models.ScalarQuantizationConfig(type=models.ScalarType.INT8, always_ram=True)
    ),
    "product": models.ProductQuantization(
        product=models.ProductQuantizationConfig(
            compression=models.CompressionRatio.X16, always_ram=True
        )
    ),
    "binary": models.BinaryQuantization(
        binary=models.BinaryQuantizationConfig(
            always_ram=True, query_encoding=models.BinaryQuantizationQueryEncoding.SCALAR8BITS
        )
    ),
}
Probe = Callable[[], Mapping[str, Any] | None]  # gives the record of the embedder


@contextmanager
def opened(
    target: Any,
    name: str,
    read_only: bool,
    adopting: Probe | None,
    *,
    api_key: str | None = None,
    prefer_grpc: bool | None = None,
    timeout: float | None = None,
    retries: int = 4,
    vector_name: str | None = None,
    on_disk: bool = False,
    vector_index: VectorIndex | None = None,
    **creation: Any,
) -> Iterator[Collection]:
    """The collection stays open afterwards, unless the block fails."""
    if unknown := creation.keys() - _CREATION:
        raise InputError(f"from_qdrant has no setting {min(unknown)!r}.")
    if vector_index is not None:
        mapped = _configs(vector_index)
        if twice := mapped.keys() & creation.keys():
            raise InputError(f"This vector_index sets {min(twice)}: pass only one of the two.")
        creation |= mapped
    call = Connection(
        target, name, retries, api_key=api_key, prefer_grpc=prefer_grpc, timeout=timeout
    )
    try:
        collection = Collection(call)
        if not call("collection_exists"):
            if read_only or adopting:
                raise StorageError(f"There is no Qdrant collection {name!r}.")
            collection.create(on_disk, creation)
        if not collection.state().format:
            if not adopting:
                raise StorageError(
                    f"The Qdrant collection {name!r} belongs to another program, and was left as "
                    "it is. If LangChain or LlamaIndex wrote it, pass adopt=True and its embedder=."
                )
            _adopt(collection, vector_name, adopting())
        if not read_only:
            collection.index_fields()
        yield collection
    except BaseException:
        call.close()
        raise


def _configs(index: VectorIndex) -> dict[str, Any]:
    """As `create_collection` takes it. A graph is Qdrant's default, once a segment is large."""
    if not isinstance(index, VectorIndex):
        raise InputTypeError(f"vector_index must be a VectorIndex, not {index!r}.")
    if index.recall != VectorIndex().recall:
        raise InputError(
            "A server does not measure its recall. Leave out recall=, and raise m or ef_construct "
            "in hnsw_config= for a better graph."
        )
    configs: dict[str, Any] = {}
    if index.kind == "exact":
        configs["hnsw_config"] = models.HnswConfigDiff(m=0, payload_m=0)
    if index.compression:
        configs["quantization_config"] = _QUANTIZATIONS[index.compression]
    return configs


def _adopt(
    collection: Collection, vector_name: str | None, embedder: Mapping[str, Any] | None
) -> None:
    """Add our sparse vector and settings, once every check has passed. No point changes here."""
    name, state = collection.name, collection.state()
    names = list(state.vectors) if vector_name is None else [vector_name]
    if len(names) != 1 or names[0] not in state.vectors:
        raise SettingsError(
            f"The dense vectors of {name!r} are {list(state.vectors)}: name one as vector_name=."
        )
    dense, vectors = names[0], state.vectors[names[0]]
    if embedder and len(embedder["probe"]) != vectors.size:
        raise SettingsError(
            f"The vectors of {name!r} have {vectors.size} dimensions, and the embedder's have "
            f"{len(embedder['probe'])}. Pass the embedder that wrote the collection."
        )
    sample = next(collection.pages(True, True, [dense]), [])
    payloads = [point.payload or {} for point in sample]
    kinds = [
        kind
        for kind in (LlamaIndex, LangChain)
        if payloads and all(kind.payload[0] in each and OURS not in each for each in payloads)
    ]
    if not kinds or vectors.multivector_config:
        raise StorageError(
            f"The Qdrant collection {name!r} is empty, or is not laid out as LangChain's and "
            "LlamaIndex's QdrantVectorStore do by default. It was left as it is."
        )
    norms = [np.linalg.norm(each) for point in sample if (each := vector_of(point, dense))]
    if vectors.distance == models.Distance.MANHATTAN or not np.allclose(norms, 1, atol=0.02):
        raise SettingsError(
            f"The {vectors.distance.value} distance of {name!r} does not rank as the cosine does."
        )
    config = models.SparseVectorNameConfig(
        sparse=models.SparseVectorConfig(modifier=models.Modifier.IDF)
    )
    collection.call("create_vector_name", vector_name=SPARSE, vector_name_config=config)
    format = {"version": FORMAT_VERSION, "layout": kinds[0].name, "dense": dense}
    collection.save({"format": format, "embedder": embedder})
