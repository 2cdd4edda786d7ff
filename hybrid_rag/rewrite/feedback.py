"""Pseudo-relevance feedback."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hybrid_rag.analysis.codes import is_code
from hybrid_rag.analysis.folding import fold
from hybrid_rag.analysis.scripts import RUN
from hybrid_rag.arguments import number, whole_number
from hybrid_rag.documents import Document
from hybrid_rag.errors import InputTypeError
from hybrid_rag.fusion.exact import exact_matches
from hybrid_rag.lexical.formula import BM25Parameters
from hybrid_rag.rankings import Notes, Ranking, Request
from hybrid_rag.retrievers.bm25 import TermEvidence
from hybrid_rag.retrievers.nesting import Search, following, require_search, searched
from hybrid_rag.stages import Stage
from hybrid_rag.stores.contract import Analyze

SHORTLIST = 5  # IDFs looked up for each term that is wanted; on a server, each is a small query


@dataclass(frozen=True)
class Feedback(Stage[Ranking, Ranking]):
    """After BM25, runs `then` with the query expanded by terms of the best `documents`.

    p(t) is the sum over them of score(d) * tf(t, d) / |d|. The `terms` with the most p * IDF share
    `weight` of the query's total weight, by p. The dense leg embeds the query followed by their
    words. No code is ever added, and a query whose codes found an exact match stays as it is.
    Source: RM3; Abdul-Jaleel and others, UMass at TREC 2004.
    """

    then: Search
    documents: int = 10
    terms: int = 10
    weight: float = 0.5

    def __post_init__(self) -> None:
        require_search(self.then, "Feedback")
        whole_number(self.documents, "documents", 1, 1000)
        whole_number(self.terms, "terms", 1, 1000)
        number(self.weight, "weight", 0, 1)

    def run(self, batch: Sequence[Ranking]) -> list[Ranking]:
        expanded = [self._expand(ranking) for ranking in batch]
        found = searched(self.then, [request for _, request in expanded], "Feedback")
        return list(map(following, (first for first, _ in expanded), found))

    def _expand(self, first: Ranking) -> tuple[Ranking, Request]:
        """The first pass, as the trace shows it, and the request for the second."""
        if not (isinstance(first, Ranking) and isinstance(leg := first.evidence, TermEvidence)):
            raise InputTypeError("Feedback follows the BM25 leg: index.bm25 >> Feedback(leg).")
        request, best = first.request, first.documents(self.documents)
        own = leg.weights
        chosen = self._chosen(first, leg, best) if self.weight else {}
        share = self.weight * sum(own.values())
        added = {term: share * part for term, part in chosen.items()}
        notes = Notes(lambda id: {"added": dict(added)})
        shown = Ranking(request, first.scores, name="feedback", evidence=notes)
        if not added:
            return shown, request
        terms = {t: (1 - self.weight) * own.get(t, 0) + added.get(t, 0) for t in {**own, **added}}
        words = _spelled([term for term in added if term not in own], best, leg.analyzer)
        return shown, replace(
            request,
            query=" ".join([request.query, *words]),
            terms={term: weight for term, weight in terms.items() if weight},
            vectors={},
        )

    def _chosen(self, first: Ranking, leg: TermEvidence, best: list[Document]) -> dict[str, float]:
        """The terms, each with its part of 1."""
        if not best or exact_matches(leg.terms, leg.search.shares([d.id for d in best]) > 0).any():
            return {}
        likelihood: dict[str, float] = {}
        for document in best:
            terms = leg.analyzer(document.content)
            for term, count in Counter(terms).items():
                gain = first.scores[document.id] * count / len(terms)
                likelihood[term] = likelihood.get(term, 0.0) + gain
        words = {term: p for term, p in likelihood.items() if not is_code(term)}
        shortlist = {term: words[term] for term in _top(words, SHORTLIST * self.terms)}
        worth = leg.snapshot.search_terms(shortlist, BM25Parameters()).idf  # times p
        chosen = _top(dict(zip(shortlist, worth.tolist(), strict=True)), self.terms)
        total = sum(words[term] for term in chosen)
        return {term: words[term] / total for term in chosen}


def _top(values: Mapping[str, float], count: int) -> list[str]:
    return sorted(values, key=lambda term: (-values[term], term))[:count]


def _spelled(terms: list[str], documents: list[Document], analyzer: Analyze) -> list[str]:
    """Each term as the documents first spell it: an embedder reads words, not stems."""
    spellings = dict.fromkeys(terms, "")
    for document in documents:
        if all(spellings.values()):
            break
        for word in dict.fromkeys(word for _, _, word, _ in RUN.findall(fold(document.content))):
            if len(found := analyzer(word)) == 1 and spellings.get(found[0]) == "":
                spellings[found[0]] = word
    return [word or term for term, word in spellings.items()]
