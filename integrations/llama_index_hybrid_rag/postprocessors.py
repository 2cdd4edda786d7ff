"""Node postprocessors: reciprocal rank fusion, and reranking with a cross-encoder."""

from collections import defaultdict
from collections.abc import Iterator
from math import fsum, inf
from pathlib import Path
from typing import Any

from llama_index.core.callbacks import CBEventType, EventPayload
from llama_index.core.instrumentation.events.rerank import ReRankEndEvent, ReRankStartEvent
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import BaseNode, NodeWithScore, QueryBundle
from llama_index_instrumentation import get_dispatcher
from pydantic import ConfigDict, Field, NonNegativeFloat, PrivateAttr

from hybrid_rag import CrossEncoder, Rerank
from hybrid_rag.errors import InputError
from llama_index_hybrid_rag.nodes import TracedNode
from llama_index_hybrid_rag.results import Results

dispatcher = get_dispatcher(__name__)

SCORE_KEY = "retrieval_score"


class RRFPostprocessor(BaseNodePostprocessor):
    """score(node) = sum over its sources of weight / (k + rank), ranks from 1.

    Our retrievers' results carry their `ranks`, and `weights` go by the names there. Other results
    are read as lists laid end to end, named "0", "1", ...: a repeat or a rise in score starts one.
    """

    model_config = ConfigDict(extra="forbid")

    k: NonNegativeFloat = 60
    weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    top_n: int | None = Field(default=None, ge=0)

    @classmethod
    def class_name(cls) -> str:
        return "RRFPostprocessor"

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        results = Results()
        shares: dict[str, dict[str, float]] = defaultdict(dict)
        traces: dict[str, dict[str, Any]] = defaultdict(dict)
        for result, trace, ranks in _ranked(nodes):
            key = results.key(result.node)
            traces[key] |= trace
            for source, rank in ranks.items():
                name = source
                while name in shares[key]:  # two retrievers may each have a "bm25"
                    name += "'"
                    traces[key][name] = trace[source]
                shares[key][name] = self.weights.get(source, 1) / (self.k + rank)
        known = {name for trace in traces.values() for name in trace}
        if nodes and self.weights and known.isdisjoint(self.weights):
            raise InputError(
                f"weights name {sorted(self.weights)}; the sources are {sorted(known)}."
            )
        scores = {key: fsum(shares[key].values()) for key in results.nodes}
        best = sorted(scores, key=lambda key: -scores[key])[: self.top_n]
        return [
            TracedNode(
                node=results.nodes[key],
                score=scores[key],
                trace={
                    **traces[key],
                    "rrf": {"rank": rank, "score": scores[key], "shares": shares[key]},
                },
            )
            for rank, key in enumerate(best, 1)
        ]


def _ranked(
    nodes: list[NodeWithScore],
) -> Iterator[tuple[NodeWithScore, dict[str, Any], dict[str, int]]]:
    """Each result with its trace and its ranks, made up from its place if it carries none."""
    seen: set[str] = set()
    source, last = 0, inf
    for result in nodes:
        if isinstance(result, TracedNode) and result.trace:
            yield result, result.trace, result.ranks
            continue
        if result.node_id in seen or result.get_score() > last:
            source, seen = source + 1, set()
        seen.add(result.node_id)
        last, name = result.get_score(), str(source)
        yield result, {name: {"rank": len(seen), "score": result.score}}, {name: len(seen)}


class CrossEncoderRerank(BaseNodePostprocessor):
    """Keeps the `top_n` nodes after reranking all, with `SentenceTransformerRerank`'s arguments.

    `model` is a name, a folder or any object with `score(pairs)`. `blend` and `min_score` are
    `hybrid_rag.Rerank`'s. Left out, `blend` is 1 for a model that you choose: its own order.
    """

    model_config = ConfigDict(extra="forbid")

    top_n: int | None = Field(default=2, ge=0)
    model: Any = Field(default=None, repr=False)  # a client's repr may show its key
    device: str | None = None
    keep_retrieval_score: bool = False
    trust_remote_code: bool = False
    blend: float | None = Field(default=None, ge=0, le=1)
    min_score: float | None = Field(default=None, ge=0, le=1)
    _scorer: Any = PrivateAttr()

    def __init__(self, top_n: int | None = 2, model: Any = None, **fields: Any) -> None:
        super().__init__(**{"top_n": top_n, "model": model, **fields})
        if isinstance(model, str | Path | None):
            model = CrossEncoder(
                model, device=self.device or "cpu", trust_remote_code=self.trust_remote_code
            )
        self._scorer = Rerank(model).model

    @classmethod
    def class_name(cls) -> str:
        return "CrossEncoderRerank"

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        if query_bundle is None:
            raise InputError(
                "CrossEncoderRerank needs the query: pass query_str= or query_bundle=."
            )
        if not nodes:
            return []
        name = str(getattr(self._scorer, "name", type(self._scorer).__name__))
        top_n = len(nodes) if self.top_n is None else self.top_n
        dispatcher.event(
            ReRankStartEvent(query=query_bundle, nodes=nodes, top_n=top_n, model_name=name)
        )
        payload: dict[str, Any] = {
            EventPayload.NODES: nodes,
            EventPayload.MODEL_NAME: name,
            EventPayload.QUERY_STR: query_bundle.query_str,
            EventPayload.TOP_K: top_n,
        }
        with self.callback_manager.event(CBEventType.RERANKING, payload=payload) as event:
            best = self._rerank(nodes, query_bundle.query_str, top_n)
            event.on_end(payload={EventPayload.NODES: best})
        dispatcher.event(ReRankEndEvent(nodes=best))
        return best

    def _rerank(self, nodes: list[NodeWithScore], query: str, top_n: int) -> list[NodeWithScore]:
        options: dict[str, Any] = {"depth": len(nodes), "min_score": self.min_score}
        if self.blend is not None or self.model is not None:
            options["blend"] = 1 if self.blend is None else self.blend
        results = Results(query)
        [ranking] = Rerank(self._scorer, **options).run([results.ranking(nodes, "retrieval")])
        earlier = {results.key(each.node): each for each in reversed(nodes)}
        return [
            TracedNode(
                node=_noting_score(was) if self.keep_retrieval_score else was.node,
                score=hit.score,
                trace=getattr(was, "trace", {}) | hit.trace,
            )
            for hit in ranking.top(top_n)
            for was in [earlier[hit.id]]
        ]


def _noting_score(result: NodeWithScore) -> BaseNode:
    """A copy with the score in its metadata, where neither an LLM nor an embedder reads it."""
    node, hidden = result.node, ("excluded_llm_metadata_keys", "excluded_embed_metadata_keys")
    update: dict[str, Any] = {name: [*getattr(node, name), SCORE_KEY] for name in hidden}
    return node.model_copy(
        update={"metadata": {**node.metadata, SCORE_KEY: result.score}, **update}
    )
