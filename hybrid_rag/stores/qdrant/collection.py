"""The collection: its settings, schema and limits, and requests that stay within them."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from qdrant_client import models

from hybrid_rag.analysis.schema import Schema
from hybrid_rag.errors import StorageError
from hybrid_rag.stores.qdrant.connection import Connection, in_requests
from hybrid_rag.stores.qdrant.filtering import Translator
from hybrid_rag.stores.qdrant.layouts import LAYOUTS, SPLADE, Layout, Native, Point
from hybrid_rag.stores.qdrant.selections import Selection, as_filter
from hybrid_rag.stores.qdrant.tags import OURS, TAGS, WORDS
from hybrid_rag.stores.qdrant.weights import SPARSE, length

FORMAT_VERSION = 1
FRESH_SECONDS = 10.0  # how long other workers' changes to settings and statistics may go unseen
SAMPLE = 1000  # point ids are hashes, so the first points are a random sample
PAGE = 256
LENGTHS, AVERAGE, RECIPE = (f"{OURS}.{name}" for name in ("lengths", "average", "recipe"))


class State:
    """What the server last said about the collection."""

    def __init__(self, name: str, info: models.CollectionInfo) -> None:
        self.info, self.taken, self.size = info, time.monotonic(), info.points_count or 0
        self.settings: dict[str, Any] = {
            key.removeprefix(f"{OURS}."): json.loads(value)
            for key, value in (info.config.metadata or {}).items()
            if key.startswith(f"{OURS}.")
        }
        self.format: dict[str, Any] = self.settings.get("format", {})
        if (version := self.format.get("version", FORMAT_VERSION)) != FORMAT_VERSION:
            raise StorageError(
                f"The collection {name!r} has format version {version}, and this release reads "
                f"version {FORMAT_VERSION}. Upgrade hybrid-rag."
            )
        kind = LAYOUTS[self.format.get("layout", Native.name)]
        self.layout: Layout = kind(self.format.get("dense", "dense"))
        vectors = info.config.params.vectors or {}
        self.vectors = vectors if isinstance(vectors, dict) else {"": vectors}
        if self.layout.dense in self.vectors:
            self.settings["dimensions"] = self.vectors[self.layout.dense].size
        strict = info.config.strict_mode_config
        self.limits = strict if strict and strict.enabled else models.StrictModeConfigOutput()
        self.lengths: Sequence[float] | None = None  # each column's mean, once sampled
        self.written = 0  # points that this handle has changed since

    def translator(self, schema: Schema) -> Translator:
        own = isinstance(self.layout, Native)
        return Translator(schema, self.layout.point_id, self._can_filter, own)

    def _can_filter(self, field: str) -> bool:
        refused = self.limits.unindexed_filtering_retrieve, self.limits.unindexed_filtering_update
        return False not in refused or field in self.info.payload_schema

    def sampled(self, points: Iterable[Point]) -> None:
        found = [each for p in points if (each := (p.payload or {}).get(OURS, {}).get("lengths"))]
        self.lengths = [float(np.mean(column)) for column in zip_longest(*found, fillvalue=0)]

    def average(self, columns: Sequence[float]) -> float:
        """The mean length, given each column's weight."""
        return length(self.lengths or (), columns) or 1.0


class Collection:
    def __init__(self, call: Connection) -> None:
        self.call, self.name = call, call.name
        self._state: State | None = None
        self._indexed: set[str] = set()

    def state(self, *, fresh: bool = False) -> State:
        self.call.require_open()
        state = self._state
        if fresh or state is None or time.monotonic() - state.taken >= FRESH_SECONDS:
            state = self._state = State(self.name, self.call("get_collection"))
        return state

    def create(self, on_disk: bool, options: Mapping[str, Any]) -> None:
        """The dense vector is added later, when the first one shows its size."""
        index = models.SparseIndexParams(on_disk=True) if on_disk else None
        bm25 = models.SparseVectorParams(index=index, modifier=models.Modifier.IDF)
        format = {"version": FORMAT_VERSION, "layout": Native.name, "on_disk": on_disk}
        try:
            self.call(
                "create_collection",
                vectors_config={},
                sparse_vectors_config={SPARSE: bm25},
                metadata=_metadata({"format": format}),
                **options,
            )
        except StorageError:
            if not self.call("collection_exists"):  # another worker may have been first
                raise
        else:
            if not self.state().format:
                raise StorageError(
                    f"The server made the collection {self.name!r} and dropped its settings. "
                    "It needs to be Qdrant 1.19 or later; delete the empty collection there."
                )

    def add_dense_vector(self, size: int) -> None:
        state, best = self.state(), models.MultiVectorComparator.MAX_SIM
        config = models.DenseVectorConfig(
            size=size,
            distance=models.Distance.DOT,
            multivector_config=models.MultiVectorConfig(comparator=best),
        )
        name, named = state.layout.dense, models.DenseVectorNameConfig(dense=config)
        self.call("create_vector_name", vector_name=name, vector_name_config=named)
        if state.format["on_disk"]:
            change = {name: models.VectorParamsDiff(on_disk=True)}
            self.call("update_collection", vectors_config=change)
        self._state = None

    def add_splade_vector(self) -> None:
        state = self.state()
        named = models.SparseVectorNameConfig(sparse=models.SparseVectorConfig())
        self.call("create_vector_name", vector_name=SPLADE, vector_name_config=named)
        if state.format.get("on_disk"):
            on_disk = models.SparseVectorParams(index=models.SparseIndexParams(on_disk=True))
            self.call("update_collection", sparse_vectors_config={SPLADE: on_disk})

    def save(self, settings: Mapping[str, Any]) -> None:
        self.call("update_collection", metadata=_metadata(settings))
        self._state = None

    def index_fields(self, ranks: Iterable[str] = ()) -> None:
        """Index our own fields, and these while a fifth of the server's allowance stays free."""
        state = self.state()
        self._indexed |= state.info.payload_schema.keys()
        on_disk = state.format.get("on_disk")
        words = models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, on_disk=on_disk)
        numbers = models.FloatIndexParams(type=models.FloatIndexType.FLOAT, on_disk=on_disk)
        unlinked = {"enable_hnsw": False}  # the graph gets no links of its own for their values
        own: dict[str, Any] = {
            TAGS: words,
            # As large as the sparse index, and read only for a parsed query.
            WORDS: words.model_copy(update={**unlinked, "on_disk": True}),
            AVERAGE: numbers.model_copy(update=unlinked),
            RECIPE: words.model_copy(update=unlinked),
        }
        room = 0.8 * (state.limits.max_payload_index_count or 100)
        for field, schema in (own | dict.fromkeys(ranks, numbers)).items():
            if field not in self._indexed and (field in own or len(self._indexed) < room):
                self.call("create_payload_index", field_name=field, field_schema=schema)
                self._indexed.add(field)
                self._state = None

    def query(self, state: State, requests: Sequence[models.QueryRequest]) -> list[list[Point]]:
        """In one round trip where it fits. A limit above strict mode's is asked for in pages."""
        pages = [
            (i, request.model_copy(update={"offset": start, "limit": min(step, limit - start)}))
            for i, request in enumerate(requests)
            for limit in [request.limit or 1]
            for step in [state.limits.max_query_limit or limit]
            for start in range(0, limit, step)
        ]
        answers = (
            answer
            for group in in_requests((page for _, page in pages), state.limits.search_max_batchsize)
            for answer in self.call("query_batch_points", requests=group)
        )
        found: list[list[Point]] = [[] for _ in requests]
        for (i, _), answer in zip(pages, answers, strict=True):
            found[i] += answer.points
        return found

    def retrieve(self, ids: Sequence[Any], payload: Any, vectors: Any = False) -> Iterator[Point]:
        size = self._page_size()
        for start in range(0, len(ids), size):
            page = ids[start : start + size]
            yield from self.call("retrieve", ids=page, with_payload=payload, with_vectors=vectors)

    def pages(
        self, selection: Selection, payload: Any, vectors: Any = False
    ) -> Iterator[list[Point]]:
        offset, filter = None, as_filter(selection)
        while selection is not False:
            points, offset = self.call(
                "scroll",
                scroll_filter=filter,
                limit=self._page_size(),
                offset=offset,
                with_payload=payload,
                with_vectors=vectors,
            )
            yield from [points] if points else []
            if offset is None:
                return

    def _page_size(self) -> int:
        return min(self.state().limits.max_query_limit or PAGE, PAGE)

    def count(self, selection: Selection) -> int:
        if selection is False:
            return 0
        return int(self.call("count", count_filter=as_filter(selection), exact=True).count)

    def measured(self) -> State:
        """The state, with its mean lengths."""
        state = self.state()
        if state.lengths is None:
            state.sampled(*self.query(state, [sample_request()]))
        return state

    def changed(self, points: int) -> None:
        """Forget the statistics once this handle has changed a hundredth of the points."""
        if (state := self._state) is not None:
            state.written += points
            if state.written * 100 > state.size:
                self._state = None


def sample_request() -> models.QueryRequest:
    return models.QueryRequest(limit=SAMPLE, with_payload=[LENGTHS])


def _metadata(settings: Mapping[str, Any]) -> dict[str, str]:
    """As strings, since the server takes a null to mean that the key is to go."""
    return {f"{OURS}.{key}": json.dumps(value) for key, value in settings.items()}
