"""Fusion over any LlamaIndex retrievers."""

import asyncio
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from copy import copy
from statistics import fmean, pstdev
from typing import Any

from llama_index.core import Settings
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.constants import DEFAULT_SIMILARITY_TOP_K
from llama_index.core.llms import LLM
from llama_index.core.prompts import PromptTemplate
from llama_index.core.prompts.mixin import PromptDictType
from llama_index.core.retrievers.fusion_retriever import QUERY_GEN_PROMPT
from llama_index.core.schema import NodeWithScore, QueryBundle

from hybrid_rag import RRF, Linear, Ranking
from hybrid_rag.arguments import listed, whole_number
from hybrid_rag.errors import InputError
from hybrid_rag.fusion.weighted import Fusion, Legs
from llama_index_hybrid_rag.results import Results


class BestScore(Fusion):
    """LlamaIndex's "simple" mode: score(d) = max_i w_i * s_i(d)."""

    def fuse(self, legs: Legs, weights: Mapping[str, float]) -> Ranking:
        best_last = sorted(
            (w * s, id, n) for n, w in weights.items() for id, s in legs[n].scores.items()
        )
        shares: dict[str, dict[str, float]] = {name: {} for name in weights}
        for score, id, name in {entry[1]: entry for entry in best_last}.values():
            shares[name][id] = score
        return self.summed(legs, shares, weights)


class Distribution(Fusion):
    """LlamaIndex's "dist_based_score": `Linear`, over each leg's mean ± 3 standard deviations."""

    def fuse(self, legs: Legs, weights: Mapping[str, float]) -> Ranking:
        shares = {}
        for name, weight in weights.items():
            scores, part = legs[name].scores, weight / sum(weights.values())
            mean, spread = fmean(scores.values() or [0]), 6 * pstdev(scores.values() or [0])
            shares[name] = {
                id: part * (0.5 + (s - mean) / spread if spread else 1) for id, s in scores.items()
            }
        return self.summed(legs, shares, weights)


MODES: dict[str, Any] = {
    "reciprocal_rerank": RRF,
    "relative_score": Linear,
    "dist_based_score": Distribution,
    "simple": BestScore,
}


class FusionRetriever(BaseRetriever):
    """Runs several retrievers and fuses their lists, with `QueryFusionRetriever`'s arguments.

    `retrievers` may be a dict, whose keys then name them in each result's `ranks`. An LLM is
    asked only when `num_queries` is above 1, which it is by default only if `llm` is given.
    `similarity_top_k=None` keeps every node. `options` are those of `BaseRetriever`.
    """

    def __init__(
        self,
        retrievers: Sequence[BaseRetriever] | Mapping[str, BaseRetriever],
        llm: LLM | None = None,
        query_gen_prompt: str | None = None,
        mode: str = "reciprocal_rerank",
        similarity_top_k: int | None = DEFAULT_SIMILARITY_TOP_K,
        num_queries: int | None = None,
        use_async: bool = True,
        *,
        retriever_weights: Sequence[float] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**{"callback_manager": Settings.callback_manager, **options})
        if not isinstance(retrievers, Mapping):
            retrievers = {str(i): each for i, each in enumerate(listed(retrievers, "retrievers"))}
        weights = [1.0] * len(retrievers) if retriever_weights is None else retriever_weights
        if not retrievers or len(weights) != len(retrievers):
            raise InputError("Pass one or more retrievers, and a weight for each or for none.")
        if mode not in MODES:
            raise InputError(f"mode must be one of {', '.join(MODES)}; not {mode!r}.")
        if num_queries is None:
            num_queries = 1 if llm is None else 4
        if whole_number(num_queries, "num_queries", 1) > 1 and llm is None:
            raise InputError("num_queries above 1 needs llm=, to write the other queries.")
        if similarity_top_k is not None:
            whole_number(similarity_top_k, "similarity_top_k", 0)
        self.retrievers = dict(retrievers)
        self.weights = dict(zip(retrievers, weights, strict=True))
        self.mode, self.similarity_top_k, self.use_async = mode, similarity_top_k, use_async
        self.num_queries, self.query_gen_prompt = num_queries, query_gen_prompt or QUERY_GEN_PROMPT
        self._llm: Any = llm

    def _get_prompts(self) -> PromptDictType:
        return {"query_gen_prompt": PromptTemplate(self.query_gen_prompt)}

    def _update_prompts(self, prompts: PromptDictType) -> None:
        if "query_gen_prompt" in prompts:
            self.query_gen_prompt = prompts["query_gen_prompt"].get_template()

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        written = (
            self._llm.complete(self._prompt(query_bundle)).text if self.num_queries > 1 else ""
        )
        calls = self._calls(query_bundle, written)
        if not self.use_async:
            return self._fuse(calls, [self.retrievers[n].retrieve(q) for n, q in calls.values()])
        with ThreadPoolExecutor() as pool:
            running = [
                pool.submit(copy_context().run, self.retrievers[name].retrieve, query)
                for name, query in calls.values()
            ]
        return self._fuse(calls, [each.result() for each in running])

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        written = ""
        if self.num_queries > 1:
            written = (await self._llm.acomplete(self._prompt(query_bundle))).text
        calls = self._calls(query_bundle, written)
        running = (_aretrieve(self.retrievers[name], query) for name, query in calls.values())
        return self._fuse(calls, await asyncio.gather(*running))

    def _prompt(self, query: QueryBundle) -> str:
        return self.query_gen_prompt.format(num_queries=self.num_queries - 1, query=query.query_str)

    def _calls(self, query: QueryBundle, written: str) -> dict[str, tuple[str, QueryBundle]]:
        """By leg. Each gets its own bundle: a retriever may write its model's vector onto it."""
        lines = [line.strip() for line in written.strip("`").splitlines() if line.strip()]
        queries = [query, *map(QueryBundle, lines)][: self.num_queries]
        return {
            f"{name}/{i}" if i else name: (name, copy(each))
            for i, each in enumerate(queries)
            for name in self.retrievers
        }

    def _fuse(
        self, calls: Mapping[str, tuple[str, QueryBundle]], found: Sequence[list[NodeWithScore]]
    ) -> list[NodeWithScore]:
        results = Results()
        legs = {leg: results.ranking(each, leg) for leg, each in zip(calls, found, strict=True)}
        weights = {leg: self.weights[name] for leg, (name, _) in calls.items()}
        [fused] = MODES[self.mode](weights=weights).run([legs])
        return results.top(fused, self.similarity_top_k)


async def _aretrieve(retriever: BaseRetriever, query: QueryBundle) -> list[NodeWithScore]:
    """In a thread, if it has only the base class's async form, which blocks the loop."""
    owner = next((kind for kind in type(retriever).__mro__ if "_aretrieve" in vars(kind)), None)
    if owner is BaseRetriever:
        return await asyncio.to_thread(retriever.retrieve, query)
    return await retriever.aretrieve(query)
