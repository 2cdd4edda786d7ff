"""Corrects the words of a query that the index lacks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hybrid_rag.analysis.codes import is_code
from hybrid_rag.analysis.folding import fold
from hybrid_rag.analysis.schema import Term, bare
from hybrid_rag.analysis.scripts import RUN
from hybrid_rag.analysis.spelling import correctable, default_edits, variants
from hybrid_rag.arguments import whole_number
from hybrid_rag.errors import InputTypeError
from hybrid_rag.lexical.formula import BM25Parameters
from hybrid_rag.rankings import Request
from hybrid_rag.retrievers.keywords import add, keywords, spellings
from hybrid_rag.stages import Stage
from hybrid_rag.stores.contract import HasStore, Snapshot

CONTEXT = 20  # documents
MOST_WORDS = 64  # each costs a pass over the vocabulary


class Fuzzy(Stage[Request, Request]):
    """Goes before the legs: `Fuzzy(index) >> index.pipeline()`.

    A word that no document has gives its place in BM25 to the index's nearest terms, which share
    its weight by how well each fits the rest of the query. Codes, numbers, identifiers and words
    under `min_length` letters stay as they are, and so does the text that models read.
    """

    def __init__(self, index: HasStore, *, min_length: int = 4) -> None:
        if not hasattr(index, "store"):
            raise InputTypeError("Fuzzy takes the index whose words it corrects to: Fuzzy(index).")
        self.store, self.min_length = index.store, whole_number(min_length, "min_length", 3)

    def run(self, batch: Sequence[Request]) -> list[Request]:
        if not all(isinstance(request, Request) for request in batch):
            raise InputTypeError("Fuzzy goes before the legs: Fuzzy(index) >> index.pipeline().")
        return [self._corrected(request) for request in batch]

    def _corrected(self, request: Request) -> Request:
        snapshot, analyzer = request.pin(self.store, self.store.snapshot), self.store.analyzer
        snapshot.vocabulary()  # a store that has none says so now, and not at the first typo
        terms = dict(keywords(request, snapshot, analyzer))
        search = snapshot.search_terms(terms, BM25Parameters())
        done = {term.typed for term in terms if isinstance(term, Term)}
        lacking = [term for term, count in zip(terms, search.holding, strict=True) if not count]
        words = dict(self._words(request.query))
        typos = {term: words[bare(term)] for term in lacking if bare(term) in words}
        context = search.best(request.filter, CONTEXT) if typos else {}
        for term, word in [*typos.items()][:MOST_WORDS]:
            if word in done or self._near_stop_word(word):
                continue
            found = spellings(word, snapshot, analyzer, default_edits(word))
            if nearest := [each.term for each in found if each.edits == found[0].edits]:
                weight = terms.pop(term) / max(found[0].edits, 1)  # far off, it may be no typo
                odds = _odds(nearest, context, snapshot, joined=word not in fold(request.query))
                for each, share in zip(nearest, odds, strict=True):
                    add(terms, Term(each, getattr(term, "field", ""), word), weight * share)
        return replace(request, terms=terms)

    def _words(self, query: str) -> Iterator[tuple[str, str]]:
        """Each word that may be corrected, after its term. One with several terms is a name."""
        for _, _, whole, _ in RUN.findall(fold(query)):
            parts = [] if is_code(whole) else re.split("[-']", whole)
            for word in dict.fromkeys([*parts, "".join(parts)]):  # e-mail has the term "email" too
                if len(word) >= self.min_length and correctable(word):
                    terms = self.store.analyzer(word)
                    yield from [(terms[0], word)] if len(terms) == 1 else []

    def _near_stop_word(self, word: str) -> bool:
        """The index lacks those too, and "wiht" is far likelier "with" than "wit"."""
        stopwords: frozenset[str] = getattr(self.store.analyzer, "stopwords", frozenset())
        return not stopwords.isdisjoint(variants(word.casefold()))

    def __repr__(self) -> str:
        return f"Fuzzy(min_length={self.min_length})"


def _odds(
    terms: list[str], context: Mapping[str, float], snapshot: Snapshot, *, joined: bool
) -> list[float]:
    """How likely a document on the query's subject is to have each term, in parts of 1.

    `context` has the best documents for the rest of the query; the corpus counts as one more.
    Nobody typed the `joined` form of a hyphenated word, and most such forms are in no corpus: it
    keeps a part, as if one document had it, so "one-child" does not become "one-third".
    """
    search = snapshot.search_terms(dict.fromkeys(terms, 1), BM25Parameters())
    scores = np.array([*context.values()])
    votes = np.exp(scores - scores.max(initial=0)) @ (search.shares([*context]) > 0)
    likelihood = votes + search.holding / snapshot.count()
    return list((likelihood / (likelihood.sum() + joined / snapshot.count())).tolist())
