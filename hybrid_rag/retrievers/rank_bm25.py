"""A leg with rank-bm25's own scores, for those who must keep them."""

from collections.abc import Sequence
from typing import Any

from hybrid_rag.analysis.query import Query
from hybrid_rag.analysis.schema import bare
from hybrid_rag.errors import InputError
from hybrid_rag.rankings import Ranking, Request
from hybrid_rag.retrievers.keywords import keywords
from hybrid_rag.stages import Stage
from hybrid_rag.stores.contract import Analyze, HasStore, Snapshot

_CLASSES = {"okapi": "BM25Okapi", "l": "BM25L", "plus": "BM25Plus"}


class RankBM25(Stage[Request, Ranking]):
    """rank-bm25's "okapi", "l" or "plus" over an index, with its `k1`, `b`, `epsilon` or `delta`.

    `analyzer` defaults to the index's; `str.split` gives LangChain's scores. Boosts, `Fuzzy` and
    `word~` count only with the index's. The library cannot be updated, so the first search after
    each write builds it again.
    """

    def __init__(
        self,
        index: HasStore,
        variant: str = "okapi",
        *,
        analyzer: Analyze | None = None,
        **parameters: float,
    ) -> None:
        import rank_bm25

        if variant.lower() not in _CLASSES:
            raise InputError(f"variant must be 'okapi', 'l' or 'plus', not {variant!r}.")
        self._class = getattr(rank_bm25, _CLASSES[variant.lower()])
        try:
            self._class([["term"]], **parameters)
        except TypeError as error:
            raise InputError(f"rank-bm25's {variant} does not take {parameters}.") from error
        self._store, self._parameters = index.store, parameters
        self._analyzer = analyzer or index.store.analyzer
        self._built: tuple[Snapshot, Any, Any] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_built": None}

    @property
    def model(self) -> Any:
        """The library's object for the documents as they are now; None if they have no terms."""
        return self._build(self._store.snapshot())[-1]

    def run(self, batch: Sequence[Request]) -> list[Ranking]:
        return [self._rank(request) for request in batch]

    def _rank(self, request: Request) -> Ranking:
        snapshot, documents, model = self._build(request.pin(self._store, self._store.snapshot))
        terms = self._terms(request, snapshot)
        if not (model and terms):
            return Ranking(request, {}, name="bm25")
        scores: Any = sum(weight * model.get_scores([term]) for term, weight in terms)
        found = sorted(
            (-score, document.id)
            for document, score, counts in zip(documents, scores, model.doc_freqs, strict=True)
            if any(term in counts for term, _ in terms) and request.admits(document)
        )
        return Ranking(request, {id: -score for score, id in found[: request.depth]}, name="bm25")

    def _terms(self, request: Request, snapshot: Snapshot) -> list[tuple[str, float]]:
        """With their weights. A plain query's stay in order, so that the sum is the library's."""
        weighted = request.terms is not None or isinstance(request.query, Query)
        if not (weighted and self._analyzer is self._store.analyzer):
            return [(term, 1) for term in self._analyzer(request.query)]
        return [(bare(t), w) for t, w in keywords(request, snapshot, self._analyzer).items()]

    def _build(self, snapshot: Snapshot) -> tuple[Snapshot, Any, Any]:
        built = self._built
        if built is None or built[0] is not snapshot:
            documents = list(snapshot.scan())
            corpus = [list(self._analyzer(document.content)) for document in documents]
            model = self._class(corpus, **self._parameters) if any(corpus) else None
            built = self._built = snapshot, documents, model
        return built
