"""The keyword leg."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hybrid_rag.analysis.schema import Term, bare
from hybrid_rag.documents import Document
from hybrid_rag.lexical.formula import BM25Parameters
from hybrid_rag.rankings import Evidence, Ranking, Request
from hybrid_rag.retrievers.keywords import keywords
from hybrid_rag.stages import Stage
from hybrid_rag.stores.contract import Analyze, Snapshot, Store, TermSearch


@dataclass(frozen=True)
class BM25(Stage[Request, Ranking]):
    """BM25 on exact live statistics. A document that matches no term is never returned."""

    store: Store = field(repr=False)
    parameters: BM25Parameters

    def run(self, batch: Sequence[Request]) -> list[Ranking]:
        return [
            Ranking(r, found.search.best(r.filter, r.depth), name="bm25", evidence=found)
            for r, found in zip(batch, self.prepare(batch), strict=True)
        ]

    def prepare(self, batch: Sequence[Request]) -> list["TermEvidence"]:
        """Tell the store of these searches, and run none yet."""
        return [self._prepare(request) for request in batch]

    def _prepare(self, request: Request) -> "TermEvidence":
        snapshot = request.pin(self.store, self.store.snapshot)
        terms = keywords(request, snapshot, self.store.analyzer)
        search = snapshot.search_terms(terms, self.parameters)
        search.expect(request.filter, request.depth)
        return TermEvidence(snapshot, search, list(terms), self.store.analyzer, terms)


@dataclass
class TermEvidence(Evidence):
    snapshot: Snapshot
    search: TermSearch
    terms: Sequence[str]
    analyzer: Analyze
    weights: Mapping[str, float]  # how many times each term counts
    _read: dict[str, Document] = field(default_factory=dict, init=False)

    def documents(self, ids: Sequence[str]) -> Mapping[str, Document]:
        """Each is read once, however many stages ask."""
        if unread := [id for id in ids if id not in self._read]:
            self._read |= self.snapshot.documents(unread)
        return {id: self._read[id] for id in ids if id in self._read}

    @property
    def known(self) -> float:
        """The share of the query's IDF that is in terms which the corpus has."""
        mass = float(self.search.idf.sum())
        return float(self.search.idf @ (self.search.holding > 0)) / mass if mass else 0.0

    def score(self, ids: Sequence[str]) -> dict[str, float]:
        return dict(zip(ids, self.search.shares(ids).sum(axis=1).tolist(), strict=True))

    def explain(self, ids: Sequence[str]) -> dict[str, dict[str, Any]]:
        notes: dict[str, dict[str, Any]] = {
            id: {
                "score": sum(shares),
                "terms": {t: s for t, s in zip(self.terms, shares, strict=True) if s},
            }
            for id, shares in zip(ids, self.search.shares(ids).tolist(), strict=True)
        }
        if Term in map(type, self.terms):
            self._note_corrections(notes.values())
        return notes

    def _note_corrections(self, notes: Iterable[dict[str, Any]]) -> None:
        """Only those that a hit matches: a trace tells nothing of documents outside the filter."""
        for note in notes:
            found = [term for term in note["terms"] if isinstance(term, Term)]
            note["terms"] = {str(term): share for term, share in note["terms"].items()}
            if corrected := {str(term): term.typed for term in found if term.typed}:
                note["fuzzy"] = corrected

    def best_windows(self, document: Document, spans: Sequence[tuple[int, int]]) -> list[int]:
        """The two that hold most of the query's IDF."""
        content, idf = (
            document.content,
            dict(zip(map(bare, self.terms), self.search.idf.tolist(), strict=True)),
        )
        masses = [
            sum(map(idf.__getitem__, sorted(idf.keys() & self.analyzer(content[a:b]))))
            for a, b in spans
        ]
        return [i for i in sorted(range(len(spans)), key=lambda i: -masses[i])[:2] if masses[i]]
