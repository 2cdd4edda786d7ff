"""Results from any retriever as rankings, so that our stages can run on them."""

from collections.abc import Sequence

from llama_index.core.schema import BaseNode, MetadataMode, NodeWithScore

from hybrid_rag import Document, Ranking, Request
from llama_index_hybrid_rag.nodes import TracedNode


class Results:
    """The distinct nodes of some result lists. A node's key is its order of arrival.

    Two nodes are one if they share an id or, with `by_content`, a hash of text and metadata.
    """

    def __init__(self, query: str = "", *, by_content: bool = False) -> None:
        self.request, self._by_content = Request(query), by_content
        self.nodes: dict[str, BaseNode] = {}
        self._keys: dict[tuple[str, str], str] = {}

    def key(self, node: BaseNode) -> str:
        names = [("id", node.node_id), *([("hash", node.hash)] if self._by_content else [])]
        key = next(filter(None, map(self._keys.get, names)), f"{len(self.nodes):09}")
        self._keys |= dict.fromkeys(names, key)
        self.nodes.setdefault(key, node)
        return key

    def ranking(self, results: Sequence[NodeWithScore], name: str) -> Ranking:
        """By score; by place in the list where scores tie, or one is missing."""
        scored = all(result.score is not None for result in results)
        pairs = []
        for rank, result in enumerate(results, 1):
            text = result.node.get_content(MetadataMode.EMBED)
            document = Document(text, id=self.key(result.node))
            pairs.append((document, result.get_score() if scored else 1 / rank))
        ranking = Ranking.of(self.request, pairs, name)
        in_order = sorted(pairs, key=lambda pair: -pair[1])
        ranking.scores = {document.id: ranking.scores[document.id] for document, _ in in_order}
        return ranking

    def top(self, ranking: Ranking, k: int | None) -> list[NodeWithScore]:
        return [
            TracedNode(node=self.nodes[hit.id], score=hit.score, trace=hit.trace)
            for hit in ranking.top(k)
        ]
