"""The searches. The server finds candidates, and they are scored again here.

So a score never depends on quantization, on a collision of two terms' hashes, or on the average
length and parameters that a point was written with.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from qdrant_client import models

from hybrid_rag.analysis.schema import bare
from hybrid_rag.errors import FilterError, InputError
from hybrid_rag.filters import Filter, matches
from hybrid_rag.lexical.formula import BM25Parameters, idf
from hybrid_rag.rankings import Vector
from hybrid_rag.stores.qdrant.collection import State, sample_request
from hybrid_rag.stores.qdrant.layouts import SPLADE, on_the_wire, vector_of
from hybrid_rag.stores.qdrant.reader import Reader
from hybrid_rag.stores.qdrant.selections import as_filter
from hybrid_rag.stores.qdrant.weights import SPARSE, Counts, sought, sparse, term_index
from hybrid_rag.vectors import SparseVector

FIRST_LIMIT = 10_000  # a deeper search grows from here, so a huge k costs the server nothing
MOST_TIES = 1_000  # how far a tie at the cut is followed, so that it goes by id
MOST_REJECTED = 20_000  # how many candidates may fail the part of a filter that the client tests
OVERSAMPLING = 2.0  # how many more candidates a quantized search gives to be rescored
LIVE_IDF_POINTS = 10_000  # up to this size, the server can afford to leave out deleted points
RARE = 100  # a term in fewer documents has them counted, where the server's IDF is not exact


class Search(ABC):
    SPARE: float  # how many more candidates to fetch than are wanted

    def __init__(self, reader: Reader, key: Hashable, **request: Any) -> None:
        self._reader, self._key, self._request = reader, key, request

    @abstractmethod
    def score(self, ids: Sequence[str]) -> dict[str, float]: ...

    def expect(self, filter: Filter | None, depth: int) -> None:
        self._queue(filter, self._first_limit(depth))

    def _first_limit(self, depth: int) -> int:
        return min(int(depth * (1 + self.SPARE)) + 8, FIRST_LIMIT)

    def _queue(self, filter: Filter | None, limit: int) -> Hashable | None:
        """The key of the answer; None if nothing can be found."""
        state, key = self._reader.state, (self._key, filter, limit)
        _, maybe = self._reader.translator.bounds(filter)
        if maybe is False or not self._key:
            return None
        request = models.QueryRequest(
            filter=as_filter(maybe), limit=limit, with_payload=state.layout.payload, **self._request
        )
        self._reader.expect({key: request})
        return key

    def best(self, filter: Filter | None, depth: int) -> dict[str, float]:
        limit = self._first_limit(depth)
        while (key := self._queue(filter, limit)) is not None:
            points: Any = self._reader.answer(key)
            found = ((self._reader.remember(point), point.score) for point in points)
            rough = {d.id: score for d, score in found if matches(filter, d, [self._reader])}
            scores = self._kept(self.score(list(rough)))
            cut = [score for id, score in rough.items() if id in scores][depth - 1 : depth]
            if len(points) < limit or (cut and (cut[0] != points[-1].score or limit > MOST_TIES)):
                return dict(sorted(scores.items(), key=lambda pair: (-pair[1], pair[0]))[:depth])
            if len(points) - len(scores) > MOST_REJECTED:
                raise FilterError(
                    f"Qdrant cannot run all of this filter on {self._reader.collection.name!r}, "
                    f"and only {len(scores)} of the best {len(points):,} documents pass it. Narrow "
                    "it with a required word, an equality, or a range on an indexed number or date."
                )
            limit *= 4
        return {}

    def _kept(self, scores: dict[str, float]) -> dict[str, float]:
        return scores


class Terms(Search):
    """No call gives an IDF, so each term is also sought alone: its score over its weight is one.

    That is one shard's, and may count deleted points. Both faults are worst for a rare term, whose
    documents are few enough to list.
    """

    SPARE = 0.25

    def __init__(self, reader: Reader, terms: Mapping[str, float], bm25: BM25Parameters) -> None:
        reader.schema.scopes(terms)  # an unknown field is refused even if nothing is found
        live = models.SearchParams(idf=models.IdfCorpusParams(corpus=models.Filter()))
        small = reader.size <= LIVE_IDF_POINTS
        shared: dict[str, Any] = {"using": SPARSE, "params": live if small else None}
        self._counted = not small or (reader.state.info.config.params.shard_number or 1) > 1
        weighted = tuple((sought(term), weight) for term, weight in terms.items())
        super().__init__(reader, weighted, query=sparse(weighted), **shared)
        self._terms, self._bm25 = terms, bm25
        self._weights: dict[str, list[float]] = {}
        probes: dict[Hashable, models.QueryRequest] = {}
        for term in map(bare, terms):
            alone = {"query": sparse([(term, 1)]), "with_payload": False, **shared}
            probes["term", term] = models.QueryRequest(limit=1, with_vector=[SPARSE], **alone)
            if self._counted:
                probes["holders", term] = models.QueryRequest(limit=RARE, **alone)
        if terms and reader.state.lengths is None:
            probes["sample"] = sample_request()
        reader.expect(probes)

    @cached_property
    def _probed(self) -> NDArray[np.float64]:
        """Each term's IDF; NaN if no document has it."""
        found, size = np.full(len(self._terms), np.nan), self._reader.size
        for i, term in enumerate(map(bare, self._terms)):
            points: Any = self._reader.answer(("term", term))
            for point in points:
                vector = vector_of(point, SPARSE)
                if (index := term_index(term)) in vector.indices:  # unless it has just changed
                    found[i] = point.score / vector.values[vector.indices.index(index)]
            if self._counted and (holders := len(self._reader.answer(("holders", term)))):
                most = idf(size, np.array(holders))
                found[i] = most if holders < RARE else np.fmin(found[i], most)
        # Deleted points can make a term seem more than universal.
        return found.clip(min=idf(size, np.array(size)))

    @cached_property
    def idf(self) -> NDArray[np.float64]:
        unknown = idf(self._reader.size, np.array(0))
        return np.where(np.isnan(self._probed), unknown, self._probed) * list(self._terms.values())

    @cached_property
    def holding(self) -> NDArray[np.int64]:
        counts = np.rint((self._reader.size + 1) * np.exp(-self._probed) - 0.5)
        return np.array(np.nan_to_num(counts.clip(min=1)), np.int64)

    def shares(self, ids: Sequence[str]) -> NDArray[np.float64]:
        state, terms = self._reader.state, list(self._terms)
        if terms and state.lengths is None:
            state.sampled(self._reader.answer("sample"))
        missing = [id for id in ids if terms and id not in self._weights]
        schema = self._reader.schema
        average = state.average(schema.weights(self._bm25.title_weight))
        for id, document in self._reader.documents(missing).items():
            self._weights[id] = Counts.of(document, schema).weights(terms, self._bm25, average)
        rows = [self._weights.get(id, [0.0] * len(terms)) for id in ids]
        return np.array(rows, np.float64).reshape(len(ids), len(terms)) * self.idf

    def score(self, ids: Sequence[str]) -> dict[str, float]:
        return dict(zip(ids, self.shares(ids).sum(axis=1).tolist(), strict=True))

    def _kept(self, scores: dict[str, float]) -> dict[str, float]:
        return {id: score for id, score in scores.items() if score > 0}


class Neighbours(Search):
    SPARE = 0.0

    def __init__(self, reader: Reader, vector: Vector) -> None:
        layout, dimensions = reader.state.layout, reader.state.settings["dimensions"]
        if dimensions != len(vector):
            raise InputError(
                f"The query's vector has {len(vector)} dimensions, "
                f"and the index's have {dimensions}."
            )
        query, params = layout.query(vector), _rescoring(reader.state)
        super().__init__(reader, vector.tobytes(), query=query, using=layout.dense, params=params)
        self._vector, reader.wants_vectors = vector, True

    def score(self, ids: Sequence[str]) -> dict[str, float]:
        found = self._reader.embeddings(ids).items()
        return {id: float(self._cosines(each.vectors).max()) for id, each in found}

    def passages(self, ids: Sequence[str]) -> dict[str, tuple[int, int]]:
        return {
            id: tuple(each.spans[self._cosines(each.vectors).argmax()].tolist())
            for id, each in self._reader.embeddings(ids).items()
            if len(each.spans) > 1
        }

    def _cosines(self, vectors: NDArray[np.float32]) -> Any:
        return (vectors * self._vector).sum(axis=1)  # BLAS would round equal rows differently


class Products(Search):
    SPARE = 0.0

    def __init__(self, reader: Reader, vector: SparseVector) -> None:
        key = (SPLADE, vector.tokens.tobytes(), vector.weights.tobytes())
        request = {"query": on_the_wire(vector), "using": SPLADE, "with_vector": [SPLADE]}
        super().__init__(reader, key if len(vector.tokens) else None, **request)
        self._vector = vector

    def score(self, ids: Sequence[str]) -> dict[str, float]:
        return {id: self._vector.dot(each) for id, each in self._reader.sparse_vectors(ids).items()}


def _rescoring(state: State) -> models.SearchParams | None:
    """Left to itself, Qdrant cuts most kinds of quantized search by their rough scores."""
    own = state.vectors[state.layout.dense].quantization_config
    if not (own or state.info.config.quantization_config):
        return None
    oversampling = min(OVERSAMPLING, state.limits.search_max_oversampling or OVERSAMPLING)
    rescore = models.QuantizationSearchParams(rescore=True, oversampling=oversampling)
    return models.SearchParams(quantization=rescore)
