"""The learned sparse leg."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hybrid_rag.documents import Document
from hybrid_rag.errors import SettingsError
from hybrid_rag.models.splade import Splade
from hybrid_rag.rankings import Evidence, Ranking, Request
from hybrid_rag.stages import Stage
from hybrid_rag.stores.contract import Snapshot, Store, require_splade
from hybrid_rag.vectors import SparseVector

TRACED_TOKENS = 10


@dataclass(frozen=True)
class LearnedSparse(Stage[Request, Ranking]):
    """The dot product of SPLADE's vectors. A document that shares no token is never returned."""

    store: Store = field(repr=False)
    model: Splade | None

    def run(self, batch: Sequence[Request]) -> list[Ranking]:
        if self.model is None:
            raise SettingsError("The index has no SPLADE vectors: make it with splade=MODEL.")
        snapshots: list[Snapshot] = [r.pin(self.store, self.store.snapshot) for r in batch]
        for snapshot in snapshots:
            require_splade(snapshot, self.model.name)
        texts = list(dict.fromkeys(r.query for r in batch if r.query.strip()))
        vectors = dict(zip(texts, self.model.encode_queries(texts), strict=True)) if texts else {}
        prepared = []
        for request, snapshot in zip(batch, snapshots, strict=True):
            vector = vectors.get(request.query, SparseVector.of([], []))
            search = snapshot.search_sparse(vector)
            search.expect(request.filter, request.depth)
            prepared.append((request, search, TokenEvidence(snapshot, vector, self.model)))
        return [
            Ranking(r, search.best(r.filter, r.depth), name="splade", evidence=evidence)
            for r, search, evidence in prepared
        ]


@dataclass
class TokenEvidence(Evidence):
    snapshot: Snapshot
    query: SparseVector
    model: Splade

    def documents(self, ids: Sequence[str]) -> Mapping[str, Document]:
        return self.snapshot.documents(ids)

    def score(self, ids: Sequence[str]) -> dict[str, float]:
        return {id: self.query.dot(each) for id, each in self.snapshot.sparse_vectors(ids).items()}

    def explain(self, ids: Sequence[str]) -> dict[str, dict[str, Any]]:
        """With the tokens that add most to each score."""
        notes = {}
        for id, vector in self.snapshot.sparse_vectors(ids).items():
            shares = self.query.shares(vector)
            best = sorted(shares, key=lambda token: -shares[token])[:TRACED_TOKENS]
            tokens = dict(zip(self.model.spell(best), map(shares.get, best), strict=True))
            notes[id] = {"score": self.query.dot(vector), "tokens": tokens}
        return notes
