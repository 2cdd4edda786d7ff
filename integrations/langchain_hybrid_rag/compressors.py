"""Document compressors: reciprocal rank fusion, and reranking with a cross-encoder."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any

from langchain_core.callbacks import Callbacks
from langchain_core.documents import BaseDocumentCompressor, Document
from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveInt, PrivateAttr

from hybrid_rag import Rerank
from hybrid_rag.adapting import lists
from hybrid_rag.adapting.lists import Result
from langchain_hybrid_rag.documents import as_result, checked, from_result, identity, to_core


class RRFCompressor(BaseDocumentCompressor):
    """score(document) = sum over its sources of weight / (k + rank), ranks from 1.

    Our retrievers' results carry their ranks, and `weights` go by the names in their traces. Other
    documents are read as `interleaved` lists, named "0", "1", ..., as `MergerRetriever` gives them.
    Documents are one if their text is equal, or with `id_key`, that value of their metadata.
    """

    model_config = ConfigDict(extra="forbid")

    k: NonNegativeFloat = 60
    weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    top_n: int | None = Field(default=None, ge=0)
    id_key: str | None = None
    interleaved: PositiveInt = 1

    def compress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks = None
    ) -> list[Document]:
        results = list(self._ranked(checked(documents)))
        lists.require_sources(self.weights, results)
        fused = lists.reciprocal_ranks(
            results, partial(identity, self.id_key), self.k, self.weights
        )
        return list(map(from_result, fused[: self.top_n]))

    def _ranked(self, documents: list[Document]) -> Iterator[Result[Document]]:
        places = count()
        for result in map(as_result, documents):
            if result.trace:
                yield result
            else:
                turn, source = divmod(next(places), self.interleaved)
                yield lists.placed(result.item, str(source), turn + 1)


class CrossEncoderRerank(BaseDocumentCompressor):
    """Keeps the `top_n` documents after reranking all, with `CrossEncoderReranker`'s arguments.

    `model` is a name, a folder or any object with `score(pairs)`. `blend` and `min_score` are
    `hybrid_rag.Rerank`'s. Left out, `blend` is 1 for a model that you choose: its own order.
    """

    model_config = ConfigDict(extra="forbid")

    model: Any = Field(default=None, repr=False)  # a client's repr may show its key
    top_n: int | None = Field(default=3, ge=0)
    blend: float | None = Field(default=None, ge=0, le=1)
    min_score: float | None = None
    _scorer: Any = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        self._scorer = Rerank(self.model).model

    def compress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks = None
    ) -> list[Document]:
        best = lists.reranked(
            query,
            list(map(as_result, checked(documents))),
            lambda document: to_core(document, lenient=True).content,
            self._scorer,
            blend=lists.blend_for(self.model, self.blend),
            min_score=self.min_score,
        )
        return list(map(from_result, best[: self.top_n]))
