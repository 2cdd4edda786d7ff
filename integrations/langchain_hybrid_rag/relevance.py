"""Scores on LangChain's scale of relevance, from 0 to 1, in the hits' own order."""

from collections.abc import Sequence
from math import fsum, tanh

from hybrid_rag import Hit


def relevances(hits: Sequence[Hit]) -> list[float]:
    found = [_relevance(hit) for hit in hits]
    if all(0 <= each <= 1 for each in found):
        return found
    return [0.5 + tanh(each / 2) / 2 for each in found]  # a sigmoid: they were logits


def _relevance(hit: Hit) -> float:
    """By the last stage. A cosine is scaled as `QdrantVectorStore` scales it."""
    name, step = next(reversed(hit.trace.items()), ("", {}))
    if name == "dense":
        return _from_cosine(hit.score)
    if name == "bm25":
        return hit.score / (1 + hit.score)
    if step.get("method") == "auto":  # its shares add up to 1 for the query's own text
        return 1.0 if step["exact"] else _from_cosine(fsum(step["shares"].values()))
    if step.get("method") == "rrf":  # over the score of a document that every leg ranks first
        leg, share = max(step["shares"].items(), key=lambda pair: pair[1])
        k = step["weights"][leg] / share - hit.trace[leg]["rank"]
        return min(hit.score * (k + 1) / fsum(step["weights"].values()), 1.0)
    return min(hit.score, 1.0) if name == "fusion" else hit.score


def _from_cosine(cosine: float) -> float:
    return min(max((1 + cosine) / 2, 0.0), 1.0)
