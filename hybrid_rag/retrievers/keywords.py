"""The weighted terms that BM25 searches for a request."""

from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from typing import NamedTuple

from hybrid_rag.analysis.query import Query
from hybrid_rag.analysis.schema import Term
from hybrid_rag.analysis.spelling import distances
from hybrid_rag.lexical.formula import BM25Parameters
from hybrid_rag.rankings import Request
from hybrid_rag.stores.contract import Analyze, Snapshot

MOST_SPELLINGS = 10
OTHER_SPELLING = 0.5  # the most that one is worth beside the likeliest


class Spelling(NamedTuple):
    term: str
    edits: int
    holding: int
    idf: float


def keywords(request: Request, snapshot: Snapshot, analyzer: Analyze) -> Mapping[str, float]:
    """Those that an earlier stage chose; or else the query's, with its boosts and fuzzy words."""
    if request.terms is not None:
        return request.terms
    if not isinstance(query := request.query, Query):
        return Counter(analyzer(query))
    terms: dict[str, float] = {}
    # Neighbouring words are analysed together, since a synonym may be several words.
    for (field, boost), run in groupby(query.wanted, lambda w: (w.mention.key, w.boost)):
        mentions = [wanted.mention for wanted in run]
        for term in analyzer(" ".join(mention.text for mention in mentions)):
            add(terms, Term(term, field) if field else term, boost)
        for mention in (mention for mention in mentions if mention.edits):
            found = spellings(mention.text, snapshot, analyzer, mention.edits)
            for each in (each for each in found if each.edits):
                # However rare another spelling is, it scores below the likeliest.
                share = OTHER_SPELLING * min(1, found[0].idf / each.idf)
                term = Term(each.term, field, mention.text)
                add(terms, term, boost * (1 if each is found[0] else share))
    return terms


def add(terms: dict[str, float], term: str, weight: float) -> None:
    terms[term] = terms.get(term, 0) + weight


def spellings(word: str, snapshot: Snapshot, analyzer: Analyze, edits: int) -> list[Spelling]:
    """The index's terms that the word may stand for: the nearest first, then the commonest."""
    near = distances(word, analyzer, snapshot.vocabulary(), edits)
    search = snapshot.search_terms(dict.fromkeys(near, 1), BM25Parameters())
    found = map(Spelling, near, near.values(), search.holding.tolist(), search.idf.tolist())
    held = [each for each in found if each.holding]
    return sorted(held, key=lambda each: (each.edits, -each.holding, each.term))[:MOST_SPELLINGS]
