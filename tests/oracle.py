"""BM25 straight from the textbook, sharing no code with the package."""

from math import log


def bm25(documents, query, k1=1.2, b=0.75, title_weight=2.0):
    """Scores by id, for texts whose terms are separated by spaces."""

    def weighted(document, count):
        return count(document.text.split()) + title_weight * count(document.title.split())

    average = sum(weighted(document, len) for document in documents) / max(len(documents), 1)
    scores = {}
    for term in query.split():
        holding = [d for d in documents if term in f"{d.title} {d.text}".split()]
        idf = log((len(documents) - len(holding) + 0.5) / (len(holding) + 0.5) + 1)
        for document in holding:
            tf = weighted(document, lambda terms, term=term: terms.count(term))
            norm = 1 - b + b * weighted(document, len) / average
            scores[document.id] = scores.get(document.id, 0) + idf * tf * (k1 + 1) / (
                tf + k1 * norm
            )
    return scores
