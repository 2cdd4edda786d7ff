"""Legs and indexes for testing the stages around them."""

from hybrid_rag import Document, HybridIndex, Ranking, Stage


class Fixed(Stage):
    """A leg from outside any index, which gives these (document, score) pairs to every query."""

    def __init__(self, *scored):
        self.scored = scored

    def run(self, batch):
        return [Ranking.of(request, self.scored) for request in batch]


def indexed(embedder=None, **texts):
    index = HybridIndex(embedder=embedder)
    index.add([Document(text, id=id) for id, text in texts.items()])
    return index


def scores(hits):
    return {hit.id: hit.score for hit in hits}
