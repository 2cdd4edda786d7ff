"""Chooses the ranking's constants with one data set left out at a time, and scores that set."""

from functools import partial
from itertools import product

import numpy as np

from harness import DataSet, parser, print_table, with_mean
from hybrid_rag import Auto, Request, Rerank
from hybrid_rag.evaluation.metrics import measure
from hybrid_rag.postprocessors.rerank import DEFAULT_BLEND
from vector_cache import CachedCrossEncoder, CachedEmbedder

TITLE_WEIGHTS = (1, 2, 3)
AUTO = {"KEYWORDS": (0.25, 0.35, 0.5), "OVERLAP": (0, 0.5, 0.75), "CODES": (1, 2, 3)}
BLENDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1)


def ndcg(data, rankings):
    run = {id: list(r.scores)[:10] for id, r in zip(data.judgments.queries, rankings, strict=True)}
    return float(np.mean(list(measure(data.judgments, run, 10)["ndcg"].values())))


def fusion(data, index):
    """The baseline, which is the better leg, the shipped constants, and each choice's score."""
    requests = list(map(Request, data.queries))
    dense, scores = index.dense.run(requests), {}
    baseline = max(ndcg(data, dense), ndcg(data, index.bm25.run(requests)))
    shipped = index.bm25.parameters.title_weight, *(getattr(Auto, name) for name in AUTO)
    for title_weight in TITLE_WEIGHTS:
        index.configure(title_weight=title_weight)
        legs = [
            {"bm25": a, "dense": b} for a, b in zip(index.bm25.run(requests), dense, strict=True)
        ]
        for values in product(*AUTO.values()):
            rule = type("Variant", (Auto,), dict(zip(AUTO, values, strict=True)))()
            scores[title_weight, *values] = ndcg(data, rule.run(legs))
    return baseline, shipped, scores


def rerank(model, data, index):
    """As above; the baseline is the fused order."""
    fused = index.pipeline().run(list(map(Request, data.queries)))
    stages = {b: Rerank(model, blend=b, depth=10 if b == 1 else None) for b in BLENDS}
    scores = {blend: ndcg(data, stage.run(fused)) for blend, stage in stages.items()}
    return ndcg(data, fused), DEFAULT_BLEND, scores


def left_out(results):
    """The choice is the one whose mean gain on the other sets, plus its worst, is largest."""
    rows = {}
    for name, (baseline, shipped, scores) in results.items():
        others = [result for other, result in results.items() if other != name]
        gains = {choice: [s[choice] - base for base, _, s in others] for choice in scores}
        merits = {choice: np.mean(each) + min(each) for choice, each in gains.items()}
        chosen = max(merits, key=merits.get)
        rows[name] = {
            "Baseline": baseline,
            "Shipped": scores[shipped],
            "Left out": scores[chosen],
            "Chosen without it": str(chosen),
        } | ({"Model's own order": scores[1]} if 1 in scores else {})
    return rows


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--table", choices=["fusion", "rerank"], default="fusion")
    options = command.parse_args()
    table = fusion if options.table == "fusion" else partial(rerank, CachedCrossEncoder())
    sets = (DataSet.read(folder, options.queries) for folder in options.folders)
    print_table(with_mean(left_out({s.name: table(s, s.index(CachedEmbedder())) for s in sets})))
