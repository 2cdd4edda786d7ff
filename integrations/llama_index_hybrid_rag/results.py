"""Results from any retriever as rankings, so that our fusions can run on them."""

from collections.abc import Sequence

from llama_index.core.schema import BaseNode, NodeWithScore

from hybrid_rag import Document, Ranking, Request
from llama_index_hybrid_rag.nodes import TracedNode


class Results:
    """The distinct nodes of some result lists. A node's key is its order of arrival.

    Two nodes are one if they share an id or a hash of text and metadata.
    """

    def __init__(self) -> None:
        self.request = Request("")
        self.nodes: dict[str, BaseNode] = {}
        self._keys: dict[tuple[str, str], str] = {}

    def _key(self, node: BaseNode) -> str:
        names = [("id", node.node_id), ("hash", node.hash)]
        key = next(filter(None, map(self._keys.get, names)), f"{len(self.nodes):09}")
        self._keys |= dict.fromkeys(names, key)
        self.nodes.setdefault(key, node)
        return key

    def ranking(self, results: Sequence[NodeWithScore], name: str) -> Ranking:
        """By score; by place in the list where scores tie, or one is missing."""
        scored = all(result.score is not None for result in results)
        pairs = [
            (Document("", id=self._key(result.node)), result.get_score() if scored else 1 / rank)
            for rank, result in enumerate(results, 1)
        ]
        ranking = Ranking.of(self.request, pairs, name)
        in_order = sorted(pairs, key=lambda pair: -pair[1])
        ranking.scores = {document.id: ranking.scores[document.id] for document, _ in in_order}
        return ranking

    def top(self, ranking: Ranking, k: int | None) -> list[NodeWithScore]:
        return [
            TracedNode(node=self.nodes[hit.id], score=hit.score, trace=hit.trace)
            for hit in ranking.top(k)
        ]
