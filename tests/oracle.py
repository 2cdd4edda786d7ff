"""BM25 and BM25F straight from the textbook, sharing no code with the package."""

from math import log


def words(document, field):
    value = {"text": document.text, "title": document.title, **document.metadata}
    for key in field.split("."):
        value = value[key]
    return (value if isinstance(value, str) else " ".join(value)).split()


def bm25(documents, query, k1=1.2, b=0.75, title_weight=2.0, fields=None, only=None):
    """Scores by id, for texts whose terms are separated by spaces. `only` names one field."""
    weights = {"text": 1, "title": title_weight, **(fields or {})}

    def length(document):
        return sum(weight * len(words(document, field)) for field, weight in weights.items())

    average = sum(map(length, documents)) / max(len(documents), 1)
    scores = {}
    for term in query.split():
        holding = [d for d in documents if any(term in words(d, field) for field in weights)]
        idf = log((len(documents) - len(holding) + 0.5) / (len(holding) + 0.5) + 1)
        for d in holding:
            if tf := sum(
                weights[f] * words(d, f).count(term) for f in ([only] if only else weights)
            ):
                norm = 1 - b + b * length(d) / average
                scores[d.id] = scores.get(d.id, 0) + idf * tf * (k1 + 1) / (tf + k1 * norm)
    return scores
