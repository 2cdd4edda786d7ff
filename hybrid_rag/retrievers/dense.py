"""The vector leg."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hybrid_rag.documents import Document
from hybrid_rag.errors import SettingsError
from hybrid_rag.models.vectorizer import Vectorizer
from hybrid_rag.rankings import Evidence, Ranking, Request
from hybrid_rag.stages import Stage
from hybrid_rag.stores.contract import Snapshot, Store, VectorSearch


@dataclass(frozen=True)
class Dense(Stage[Request, Ranking]):
    """The cosine between the query's vector and each document's best window."""

    store: Store = field(repr=False)
    vectorizer: Vectorizer | None = field(repr=False)

    def run(self, batch: Sequence[Request]) -> list[Ranking]:
        return [
            Ranking(
                r,
                found.search.best(r.filter, r.depth) if found else {},
                name="dense",
                evidence=found,
            )
            for r, found in zip(batch, self.prepare(batch), strict=True)
        ]

    def prepare(self, batch: Sequence[Request]) -> list["VectorEvidence | None"]:
        """Embed the queries and tell the store of these searches, and run none yet."""
        self._embed(
            [
                r
                for r in batch
                if r.vector is None and self.vectorizer not in r.vectors and r.query.strip()
            ]
        )
        return [self._prepare(request) for request in batch]

    def _embed(self, requests: Sequence[Request]) -> None:
        if not requests:
            return
        if self.vectorizer is None:
            raise SettingsError(
                "The index has no embedder: pass vector=, or search with mode='bm25'."
            )
        snapshot = requests[0].pin(self.store, self.store.snapshot)
        if snapshot.dimensions is not None:  # else there is nothing to find, and no model to load
            self.vectorizer.check(snapshot.embedder)
            vectors = self.vectorizer.embed_queries([request.query for request in requests])
            for request, vector in zip(requests, vectors, strict=True):
                request.vectors[self.vectorizer] = vector

    def _prepare(self, request: Request) -> "VectorEvidence | None":
        snapshot = request.pin(self.store, self.store.snapshot)
        vector = request.vectors.get(self.vectorizer, request.vector)
        if vector is None or snapshot.dimensions is None:
            return None
        search = snapshot.search_vector(vector)
        search.expect(request.filter, request.depth)
        return VectorEvidence(snapshot, search)


@dataclass
class VectorEvidence(Evidence):
    snapshot: Snapshot
    search: VectorSearch

    def documents(self, ids: Sequence[str]) -> Mapping[str, Document]:
        return self.snapshot.documents(ids)

    def score(self, ids: Sequence[str]) -> dict[str, float]:
        return self.search.score(ids)

    def explain(self, ids: Sequence[str]) -> dict[str, dict[str, Any]]:
        notes: dict[str, dict[str, Any]] = {id: {"score": s} for id, s in self.score(ids).items()}
        for id, span in self.search.passages(ids).items():
            notes[id]["passage"] = list(span)
        return notes

    def best_windows(self, document: Document, spans: Sequence[tuple[int, int]]) -> list[int]:
        """Those that overlap the best passage; all of them, if the document has one vector."""
        start, end = self.search.passages([document.id]).get(document.id, (0, spans[-1][1]))
        return [i for i, (a, b) in enumerate(spans) if a < end and start < b]
