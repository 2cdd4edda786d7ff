"""Reciprocal rank fusion over any LangChain retrievers."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

from langchain_core.callbacks import (
    AsyncCallbackManagerForRetrieverRun,
    CallbackManagerForRetrieverRun,
)
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever, RetrieverLike
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_executor_for_config, patch_config
from langchain_core.runnables.utils import ConfigurableFieldSpec, get_unique_config_specs
from pydantic import ConfigDict, NonNegativeFloat, NonNegativeInt, model_validator

from hybrid_rag.adapting.engines import refuse_unknown
from hybrid_rag.adapting.lists import placed, reciprocal_ranks
from hybrid_rag.arguments import whole_number
from hybrid_rag.errors import InputError
from hybrid_rag.filters import Filter, matches
from langchain_hybrid_rag import filters
from langchain_hybrid_rag.documents import as_result, from_result, identity, to_core
from langchain_hybrid_rag.retriever import HybridRetriever
from langchain_hybrid_rag.store_retriever import StoreRetriever

Found = Sequence[Sequence[Document | str]]  # a list from each retriever


class EnsembleRetriever(BaseRetriever):
    """score(document) = sum over `retrievers` of weight / (c + rank), ranks from 1.

    It has the arguments and the order of LangChain's class, and runs the retrievers at once.
    `k` cuts the result. A call's `filter` goes to our retrievers, and sifts what others return.
    """

    model_config = ConfigDict(extra="forbid")

    retrievers: list[RetrieverLike]
    weights: list[NonNegativeFloat] | None = None
    c: NonNegativeFloat = 60
    id_key: str | None = None
    k: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _weigh(self) -> Self:
        self.weights = self.weights or [1 / len(self.retrievers) for _ in self.retrievers]
        if len(self.weights) != len(self.retrievers) or not any(self.weights):
            raise InputError(
                "Pass one or more retrievers, and a weight for each, not all of them 0."
            )
        return self

    @property
    def config_specs(self) -> list[ConfigurableFieldSpec]:
        return get_unique_config_specs(s for each in self.retrievers for s in each.config_specs)

    # The base class keeps the config to itself, and configurable retrievers need it.
    def invoke(
        self, input: str, config: RunnableConfig | None = None, **options: Any
    ) -> list[Document]:
        return super().invoke(input, config, _config=config, **options)

    async def ainvoke(
        self, input: str, config: RunnableConfig | None = None, **options: Any
    ) -> list[Document]:
        return await super().ainvoke(input, config, _config=config, **options)

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return self.rank_fusion(query, run_manager, config=options.pop("_config", None), **options)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        config = options.pop("_config", None)
        return await self.arank_fusion(query, run_manager, config=config, **options)

    def rank_fusion(
        self,
        query: str,
        run_manager: CallbackManagerForRetrieverRun,
        *,
        config: RunnableConfig | None = None,
        **options: Any,
    ) -> list[Document]:
        filter, k = self._read(options)
        calls = self._calls("invoke", query, run_manager, config, filter)
        with get_executor_for_config(config) as pool:
            running = [pool.submit(call) for call in calls]
        return self._fuse([each.result() for each in running], filter)[:k]

    async def arank_fusion(
        self,
        query: str,
        run_manager: AsyncCallbackManagerForRetrieverRun,
        *,
        config: RunnableConfig | None = None,
        **options: Any,
    ) -> list[Document]:
        filter, k = self._read(options)
        calls = self._calls("ainvoke", query, run_manager, config, filter)
        return self._fuse(await asyncio.gather(*(call() for call in calls)), filter)[:k]

    def weighted_reciprocal_rank(self, doc_lists: Sequence[Sequence[Document]]) -> list[Document]:
        """The lists' union, best first. In traces, the lists are named "0", "1", ..."""
        weights = {str(i): weight for i, weight in enumerate(self.weights or ())}
        if len(doc_lists) != len(weights):
            raise InputError(f"There are {len(doc_lists)} lists for {len(weights)} weights.")
        results = (
            placed(document, name, rank, as_result(document).score)
            for name, documents in zip(weights, doc_lists, strict=True)
            for rank, document in enumerate(documents, 1)
        )
        fused = reciprocal_ranks(results, partial(identity, self.id_key), self.c, weights)
        return list(map(from_result, fused))

    def _read(self, options: dict[str, Any]) -> tuple[Filter | None, int | None]:
        refuse_unknown(options, ("k", "filter", "verbose"), "An ensemble's search")
        k = self.k if options.get("k") is None else whole_number(options["k"], "k", 0)
        return filters.parse(options.get("filter")), k

    def _calls(
        self,
        method: str,
        query: str,
        run: Any,
        config: RunnableConfig | None,
        filter: Filter | None,
    ) -> list[Callable[[], Any]]:
        return [
            partial(
                getattr(retriever, method),
                query,
                patch_config(config, callbacks=run.get_child(tag=f"retriever_{i}")),
                **({"filter": filter} if filter and _is_ours(retriever) else {}),
            )
            for i, retriever in enumerate(self.retrievers, 1)
        ]

    def _fuse(self, found: Found, filter: Filter | None) -> list[Document]:
        lists = [[Document(d) if isinstance(d, str) else d for d in each] for each in found]
        if filter is not None:
            lists = [
                [d for d in each if matches(filter, to_core(d, lenient=True))] for each in lists
            ]
        return self.weighted_reciprocal_rank(lists)


def _is_ours(retriever: Any) -> bool:
    return isinstance(retriever, HybridRetriever | StoreRetriever | EnsembleRetriever)
