"""Qdrant Edge, the server's engine in-process, in this package's terms. Its calls hold the GIL."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import qdrant_edge as edge

from hybrid_rag.rankings import Vector
from hybrid_rag.stores.vector_index import VectorIndex
from hybrid_rag.threads import usable_cores

Points = list[tuple[int, float]]  # ids and scores, best first

_EXACT = edge.SearchParams(exact=True)
_QUANTIZATIONS: dict[str | None, Any] = {
    None: None,
    # The default. Unlike scalar quantization it needs no build, so it speeds up every scan.
    "auto": edge.TurboQuantQuantizationConfig(bits=edge.TurboQuantBitSize.Bits8),
    "scalar": edge.ScalarQuantizationConfig(edge.ScalarType.Int8),
    "product": edge.ProductQuantizationConfig(edge.CompressionRatio.X16),
    "binary": edge.BinaryQuantizationConfig(
        query_encoding=edge.BinaryQuantizationQueryEncoding.Scalar8Bits
    ),
}


class Engine:
    """Opens the shard in a folder, or makes one in an empty folder."""

    def __init__(self, folder: Path, dimensions: int, index: VectorIndex) -> None:
        # Twice the build time of 24 links from 128 candidates, for searches 30% faster.
        links = 0 if index.kind == "exact" else 48
        quantization = index.quantization or ("auto" if index.kind == "auto" else None)
        # A graph's breadth is for finding its way; a byte a dimension needs little rescoring.
        self._fine = links and quantization in ("auto", "scalar")
        config = edge.EdgeConfig(
            vectors=edge.EdgeVectorParams(dimensions, edge.Distance.Dot),
            hnsw_config=edge.HnswIndexConfig(links, 256, 10, usable_cores()),
            quantization_config=_QUANTIZATIONS[quantization],
            optimizers=edge.EdgeOptimizersConfig(
                default_segment_number=1, indexing_threshold=1, max_segment_size=1 << 30
            ),
            max_search_threads=1,  # a pool would not survive a fork
            wal_enabled=False,  # the database is the truth
        )
        start = edge.EdgeShard.load if any(folder.iterdir()) else edge.EdgeShard.create
        self._shard = start(str(folder), config)
        self.close, self.optimize = self._shard.close, self._shard.optimize

    def __len__(self) -> int:
        return self._shard.info().points_count

    def upsert(self, ids: Iterable[int], vectors: Iterable[Any]) -> None:
        points = list(map(edge.Point, ids, vectors))
        self._shard.update(edge.UpdateOperation.upsert_points(points))

    def delete(self, ids: list[Any]) -> None:
        self._shard.update(edge.UpdateOperation.delete_points(ids))

    def vectors(self, ids: list[Any]) -> list[Any]:
        return [record.vector for record in self._shard.retrieve(ids, False, True)]

    def nearest(
        self, vector: Vector | list[float], limit: int, breadth: int | None, among: Any = None
    ) -> Points:
        """Exactly, or by rescoring the best of the `breadth` that the vector index finds."""
        options = _EXACT
        if breadth is not None:
            breadth = max(breadth, limit)
            rescored = max(breadth // 4, min(breadth, 64), limit) if self._fine else breadth
            rescoring = edge.QuantizationSearchParams(rescore=True, oversampling=rescored / limit)
            options = edge.SearchParams(hnsw_ef=breadth, quantization=rescoring)
        query: Any = vector
        request = edge.SearchRequest(edge.Query.Nearest(query), limit, filter=among, params=options)
        points: list[Any] = self._shard.search(request)
        return [(point.id, point.score) for point in points]

    @staticmethod
    def among(ids: Iterable[int]) -> Any:
        return edge.Filter(must=[edge.HasIdCondition(set(ids))])
