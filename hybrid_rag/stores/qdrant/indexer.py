"""Derives a point's BM25 weights and typed metadata, and keeps them in step with the corpus."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from qdrant_client import models

from hybrid_rag.analysis.schema import Schema
from hybrid_rag.documents import Document
from hybrid_rag.lexical.formula import BM25Parameters
from hybrid_rag.stores.qdrant.collection import AVERAGE, RECIPE, Collection
from hybrid_rag.stores.qdrant.connection import MissingError, in_requests
from hybrid_rag.stores.qdrant.layouts import Native, Point
from hybrid_rag.stores.qdrant.selections import (
    Selection,
    all_of,
    among,
    any_of,
    as_filter,
    tagged,
    within,
)
from hybrid_rag.stores.qdrant.tags import OURS, revision_tag, tag, typed_copy, words
from hybrid_rag.stores.qdrant.weights import SPARSE, Counts, length

DRIFT = 1.2  # a point is weighed again once the average length has moved by this factor
REFRESH_DRIFT = 1.02


@dataclass(frozen=True)
class Indexer:
    collection: Collection
    schema: Schema
    fingerprint: str | None

    def index(
        self, documents: Sequence[Document], added: bool
    ) -> list[tuple[models.SparseVector, dict[str, Any]]]:
        """Each document's sparse vector and derived payload. `added` ones move the average."""
        if not documents:
            return []
        state, bm25, recipe = self.collection.measured(), self._parameters(), self._recipe()
        counted = [Counts.of(document, self.schema) for document in documents]
        columns = self.schema.weights(bm25.title_weight)
        average = length(state.lengths or (), columns)
        if added or not average:
            size = state.size if average else 0
            total = average * size + sum(length(counts.lengths, columns) for counts in counted)
            average = total / (size + len(counted)) or 1.0
        copies = [typed_copy(document) for document in documents]
        self.collection.index_fields(field for *_, fields in copies for field in fields)
        basis = {"average": average, "recipe": recipe}
        return [
            (
                counts.vector(bm25, average),
                {"tags": tags, "ranks": ranks, **basis}
                | {"words": words(counts.columns), "lengths": counts.lengths},
            )
            for counts, (tags, ranks, _) in zip(counted, copies, strict=True)
        ]

    def catch_up(self, changed: int) -> None:
        """After a write, mend about as many drifted points as it changed: a bounded extra cost."""
        self._redo(self._drifted(DRIFT), changed)

    def refresh(self, full: bool) -> int:
        recipe = models.FieldCondition(key=RECIPE, match=models.MatchValue(value=self._recipe()))
        done = self._redo(full or models.Filter(must_not=[recipe]))
        self.collection.state(fresh=True)  # new points, or new terms, may have moved the average
        return done + self._redo(self._drifted(REFRESH_DRIFT))

    def _parameters(self) -> BM25Parameters:
        return BM25Parameters(**self.collection.state().settings["bm25"])

    def _recipe(self) -> str:
        return tag(self.fingerprint, asdict(self._parameters()), self.schema.fields)

    def _drifted(self, factor: float) -> Selection:
        columns = self.schema.weights(self._parameters().title_weight)
        average = self.collection.measured().average(columns)
        return any_of(within(AVERAGE, lt=average / factor), within(AVERAGE, gt=average * factor))

    def _redo(self, selection: Selection, enough: float = math.inf) -> int:
        done, payload = 0, self.collection.state().layout.payload
        for page in self.collection.pages(selection, payload):
            done += self._update(page)
            if done >= enough:
                break
        return done

    def _update(self, points: Sequence[Point]) -> int:
        """Never touches a document or its dense vector, so no other worker's write is undone."""
        state = self.collection.state()
        documents = [state.layout.document(point) for point in points]
        indexed = list(zip(points, self.index(documents, added=False), strict=True))
        own = isinstance(state.layout, Native)
        revisions = list(map(revision_tag, documents))
        unchanged = as_filter(tagged(revisions)) if own else None
        vectors = (models.PointVectors(id=p.id, vector={SPARSE: v}) for p, (v, _) in indexed)
        operations: list[Any] = [
            models.UpdateVectorsOperation(
                update_vectors=models.UpdateVectors(points=group, update_filter=unchanged)
            )
            for group in in_requests(vectors, state.limits.upsert_max_batchsize)
        ]
        for revision, (point, (_, derived)) in zip(revisions, indexed, strict=True):
            if own:  # the tags are the writer's, and a newer text has its own words
                same = tagged([revision])
                target = as_filter(all_of(among([point.id]), same))
                change = {name: derived[name] for name in ("words", "lengths", "average", "recipe")}
                payload = models.SetPayload(payload=change, filter=target, key=OURS)
            else:
                payload = models.SetPayload(payload=derived, points=[point.id], key=OURS)
            operations.append(models.SetPayloadOperation(set_payload=payload))
        try:
            for group in in_requests(operations, state.limits.upsert_max_batchsize):
                self.collection.call("batch_update_points", update_operations=group, wait=True)
        except MissingError:  # some were deleted meanwhile
            left = list(self.collection.retrieve([p.id for p in points], state.layout.payload))
            if len(left) == len(points):
                raise
            return self._update(left) if left else 0
        self.collection.changed(len(points))
        return len(points)
