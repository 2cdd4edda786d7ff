"""The keyword retriever, with the arguments of langchain-community's `BM25Retriever`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from langchain_core.documents import Document
from pydantic import Field

from hybrid_rag import Hit, RankBM25
from hybrid_rag.adapting.engines import Engine, as_index
from hybrid_rag.adapting.lists import Result
from hybrid_rag.errors import InputError
from langchain_hybrid_rag.documents import (
    checked,
    copied,
    from_core,
    from_hit,
    from_result,
    from_texts,
    to_core,
)
from langchain_hybrid_rag.retriever import HybridRetriever

Preprocess = Callable[[str], Sequence[str]]


class BM25Retriever(HybridRetriever):
    """BM25 alone: it loads no model, and returns only documents that share a term with the query.

    Text is cut by our `Analyzer`, unless `preprocess_func` says how. `bm25_params` has `k1` and
    `b`; with `epsilon`, or with a ready `vectorizer`, the scores are rank-bm25's own. Documents
    come back as they were given, whatever their metadata holds. The rest is `HybridRetriever`'s.
    """

    originals: Any = Field(default_factory=dict, repr=False)  # by the stored document
    rank_bm25: Any = Field(default=None, repr=False)
    rank_bm25_scores: bool = Field(default=False, repr=False)

    def __init__(
        self,
        *,
        docs: Iterable[Document] = (),
        preprocess_func: Preprocess | None = None,
        bm25_params: Mapping[str, Any] | None = None,
        vectorizer: Any = None,
        **arguments: Any,
    ) -> None:
        documents = checked(docs)
        parameters = dict(bm25_params or {}) if vectorizer is None else _parameters(vectorizer)
        settings: dict[str, Any] = {n: parameters[n] for n in ("k1", "b") if n in parameters}
        if preprocess_func is not None:
            settings["analyzer"] = preprocess_func
        if twice := settings.keys() & arguments.keys():
            raise InputError(f"{min(twice)}= is also set by preprocess_func or bm25_params.")
        if arguments.get("index") is None:
            settings["embedder"] = None
        super().__init__(**settings | arguments)
        if self.rank_bm25 is None:  # else `configurable_fields` is rebuilding it
            self.rank_bm25 = RankBM25(as_index(self.index), **parameters)
            self.rank_bm25_scores = not parameters.keys() <= {"k1", "b"}
        if documents:
            self.add_documents(documents)

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str],
        metadatas: Iterable[dict[Any, Any]] | None = None,
        ids: Iterable[Any] | None = None,
        bm25_params: Mapping[str, Any] | None = None,
        preprocess_func: Preprocess | None = None,
        **arguments: Any,
    ) -> Self:
        arguments |= {"bm25_params": bm25_params, "preprocess_func": preprocess_func}
        return cls.from_documents(from_texts(texts, metadatas), ids=ids, **arguments)

    @property
    def docs(self) -> list[Document]:
        """A new list each time. `add_documents` and `delete` change what is searched."""
        return [self.originals.get(each) or from_core(each) for each in as_index(self.index)]

    @property
    def preprocess_func(self) -> Preprocess:
        return as_index(self.index).analyzer

    @property
    def vectorizer(self) -> Any:
        """rank-bm25's model of `docs`, built when it is first asked for after a write."""
        return self.rank_bm25.model

    def add_documents(
        self, documents: Iterable[Document], *, ids: Iterable[Any] | None = None
    ) -> list[str]:
        given = checked(documents, ids)
        stored = [to_core(each, lenient=True) for each in given]
        added = as_index(self.index).add(stored)
        self.originals.update(zip(stored, map(copied, given), strict=True))
        return added

    def delete(self, ids: Iterable[Any] | None = None, *, filter: Any = None) -> int:
        if count := super().delete(ids, filter=filter):
            for gone in self.originals.keys() - set(self.index):
                self.originals.pop(gone, None)
        return count

    def _engine(self) -> Engine:
        engine: Engine = self.rank_bm25 if self.rank_bm25_scores else as_index(self.index).bm25
        return engine

    def _document(self, hit: Hit) -> Document:
        if (original := self.originals.get(hit.document)) is None:
            return from_hit(hit)
        return from_result(Result(original, hit.score, hit.trace))


def _parameters(vectorizer: Any) -> dict[str, Any]:
    """What makes a rank-bm25 model like this one."""
    kept = {
        n: value for n, value in vars(vectorizer).items() if n in ("k1", "b", "epsilon", "delta")
    }
    return {"variant": type(vectorizer).__name__.removeprefix("BM25"), **kept}
