"""What flows between stages: a request going in, rankings coming out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.documents import Document
from hybrid_rag.filters import Filter, matches

Vector = NDArray[np.float32]
Trace = dict[str, dict[str, Any]]
Held = TypeVar("Held")

DEFAULT_DEPTH = 50


class Corpus(Protocol):
    def documents(self, ids: Sequence[str]) -> Mapping[str, Document]:
        """The documents that it has among these ids."""


@dataclass(slots=True)
class Request:
    """One query, and all that a stage may need to know about it."""

    query: str
    filter: Filter | None = None
    depth: int = DEFAULT_DEPTH  # how many documents each leg returns
    vector: Vector | None = None  # the caller's own
    vectors: dict[object, Vector] = field(default_factory=dict)  # computed, by embedder
    snapshots: dict[object, Any] = field(default_factory=dict)  # by store; shared by a batch
    terms: Mapping[str, float] | None = None  # weighted terms for BM25, in place of the query's

    def pin(self, store: object, take: Callable[[], Held]) -> Held:
        """The one state of a store that every stage of this search sees."""
        held: Held = self.snapshots.get(store) or self.snapshots.setdefault(store, take())
        return held

    def admits(self, document: Document) -> bool:
        """Whether the document passes the filter, which includes a parsed query's constraints."""
        return self.filter is None or matches(self.filter, document, [*self.snapshots.values()])


@dataclass(frozen=True, slots=True)
class Hit:
    """A document with its score. `trace` says, by stage, how it came by that score."""

    document: Document
    score: float
    trace: Trace

    @property
    def id(self) -> str:
        return self.document.id

    @property
    def text(self) -> str:
        return self.document.text

    @property
    def title(self) -> str:
        return self.document.title

    @property
    def metadata(self) -> dict[str, Any]:
        return self.document.metadata

    @property
    def source(self) -> str | None:
        return self.document.source

    @property
    def payload(self) -> Any:
        return self.document.payload

    @property
    def passage(self) -> str:
        """The part of a long document that matched best; all of a short one."""
        spans = [step["passage"] for step in self.trace.values() if "passage" in step]
        return self.document.content[slice(*spans[-1])] if spans else self.document.content

    def __repr__(self) -> str:
        text = self.title or self.text
        return (
            f"Hit(id={self.id!r}, score={self.score:.4f}, {text[:60] + '…' * (len(text) > 60)!r})"
        )


class Evidence:
    """What the stage that made a ranking can still tell later ones. By default, nothing."""

    exact: frozenset[str] = frozenset()  # the ids that match the query's codes, to be kept on top

    def documents(self, ids: Sequence[str]) -> Mapping[str, Document]:
        return {}

    def score(self, ids: Sequence[str]) -> Mapping[str, float]:
        """The stage's scores for documents that it did not return."""
        return {}

    def explain(self, ids: Sequence[str]) -> Mapping[str, Mapping[str, Any]]:
        """Extra entries for these documents' traces."""
        return {}

    def best_windows(self, document: Document, spans: Sequence[tuple[int, int]]) -> list[int]:
        """Which of these windows of a long document deserve a closer look."""
        return []


@dataclass
class Notes(Evidence):
    """Evidence that is only a function from an id to its trace entries."""

    note: Callable[[str], Mapping[str, Any]]
    exact: frozenset[str] = frozenset()

    def explain(self, ids: Sequence[str]) -> Mapping[str, Mapping[str, Any]]:
        return {id: self.note(id) for id in ids}


@dataclass
class Given(Evidence):
    """Documents from outside any index."""

    by_id: Mapping[str, Document]

    def documents(self, ids: Sequence[str]) -> Mapping[str, Document]:
        return {id: self.by_id[id] for id in ids if id in self.by_id}


class Ranking:
    """One query's scores by id, best first, ties by id. Iterating over it gives hits.

    `name` is its key in traces, and `sources` are the rankings that it was made from.
    """

    def __init__(
        self,
        request: Request,
        scores: Mapping[str, float],
        *,
        name: str = "stage",
        sources: Sequence["Ranking"] = (),
        evidence: Evidence | None = None,
    ) -> None:
        self.request, self.name, self.sources = request, name, tuple(sources)
        self.evidence = evidence or Evidence()
        order = sorted([(-float(score), id) for id, score in scores.items()])
        self.scores = {id: -negated for negated, id in order}

    @classmethod
    def of(
        cls, request: Request, scored: Iterable[tuple[Document, float]], name: str = "stage"
    ) -> "Ranking":
        """A ranking of documents from outside any index, less those that the filter excludes."""
        best_last = sorted(scored, key=lambda pair: pair[1])
        kept = {doc.id: (doc, score) for doc, score in best_last if request.admits(doc)}
        scores = {id: score for id, (_, score) in kept.items()}
        return cls(
            request, scores, name=name, evidence=Given({id: d for id, (d, _) in kept.items()})
        )

    def rescored(
        self, name: str, scores: Mapping[str, float], evidence: Evidence | None = None
    ) -> "Ranking":
        """The next stage's ranking. Ids that `scores` leaves out are dropped."""
        return Ranking(self.request, scores, name=name, sources=[self], evidence=evidence)

    @cached_property
    def ranks(self) -> dict[str, int]:
        """Each id's place, from 1."""
        return {id: rank for rank, id in enumerate(self.scores, start=1)}

    @property
    def lineage(self) -> list["Ranking"]:
        """Every ranking that led to this one, earliest first, and then this one."""
        earlier = (ranking for source in self.sources for ranking in source.lineage)
        return [*dict.fromkeys(earlier), self]

    def documents(self, count: int | None = None) -> list[Document]:
        """The best documents. None outside the filter gets past here, whichever leg found it."""
        count, ids = len(self) if count is None else count, iter(self.scores)
        found: list[Document] = []
        while wanted := list(islice(ids, count - len(found))):
            found += self._fetch(wanted)
        return found

    def _fetch(self, ids: list[str]) -> list[Document]:
        found: dict[str, Document] = {}
        corpora: list[Corpus] = [ranking.evidence for ranking in self.lineage]
        for corpus in (*corpora, *self.request.snapshots.values()):
            if missing := [id for id in ids if id not in found]:
                documents = corpus.documents(missing).items()
                found |= {id: doc for id, doc in documents if self.request.admits(doc)}
        return [found[id] for id in ids if id in found]

    def top(self, k: int | None = None) -> list[Hit]:
        """The best k, with their documents and traces."""
        documents = self.documents(k)
        ids = [document.id for document in documents]
        traces: list[Trace] = [{} for _ in ids]
        for ranking in self.lineage if ids else ():
            name, notes = ranking.name, ranking.evidence.explain(ids)
            while name in traces[0]:
                name += "'"
            for id, trace in zip(ids, traces, strict=True):
                place = {"rank": ranking.ranks.get(id), "score": ranking.scores.get(id)}
                trace[name] = {**place, **notes.get(id, {})}
        if demands := getattr(self.request.query, "demands", None):  # a parsed query's
            for trace in traces:
                trace[name]["required"] = demands
        return [Hit(d, self.scores[d.id], t) for d, t in zip(documents, traces, strict=True)]

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.top())

    def __len__(self) -> int:
        return len(self.scores)
