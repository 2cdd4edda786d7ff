"""Node postprocessors: reciprocal rank fusion, and reranking with a cross-encoder."""

from collections.abc import Iterator
from math import inf
from operator import attrgetter
from pathlib import Path
from typing import Any

from llama_index.core.callbacks import CBEventType, EventPayload
from llama_index.core.instrumentation.events.rerank import ReRankEndEvent, ReRankStartEvent
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import BaseNode, MetadataMode, NodeWithScore, QueryBundle
from llama_index_instrumentation import get_dispatcher
from pydantic import ConfigDict, Field, NonNegativeFloat, PrivateAttr

from hybrid_rag import CrossEncoder, Rerank
from hybrid_rag.adapting import lists
from hybrid_rag.adapting.lists import Result
from hybrid_rag.errors import InputError
from llama_index_hybrid_rag.nodes import as_result, from_result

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
        results = list(_ranked(nodes))
        lists.require_sources(self.weights, results)
        fused = lists.reciprocal_ranks(results, attrgetter("node_id"), self.k, self.weights)
        return list(map(from_result, fused[: self.top_n]))


def _ranked(nodes: list[NodeWithScore]) -> Iterator[Result[BaseNode]]:
    """A result that carries no ranks gets one from its place."""
    seen: set[str] = set()
    source, last = 0, inf
    for found in nodes:
        if (result := as_result(found)).trace:
            yield result
            continue
        if found.node_id in seen or found.get_score() > last:
            source, seen = source + 1, set()
        seen.add(found.node_id)
        last = found.get_score()
        yield lists.placed(found.node, str(source), len(seen), found.score)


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
    min_score: float | None = None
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
        results = list(map(as_result, nodes))
        if self.keep_retrieval_score:
            results = [each._replace(item=_noting_score(each)) for each in results]
        best = lists.reranked(
            query,
            results,
            lambda node: node.get_content(MetadataMode.EMBED),
            self._scorer,
            blend=lists.blend_for(self.model, self.blend),
            min_score=self.min_score,
        )
        return list(map(from_result, best[:top_n]))


def _noting_score(result: Result[BaseNode]) -> BaseNode:
    """A copy with the score in its metadata, where neither an LLM nor an embedder reads it."""
    node, hidden = result.item, ("excluded_llm_metadata_keys", "excluded_embed_metadata_keys")
    update: dict[str, Any] = {name: [*getattr(node, name), SCORE_KEY] for name in hidden}
    return node.model_copy(
        update={"metadata": {**node.metadata, SCORE_KEY: result.score}, **update}
    )
