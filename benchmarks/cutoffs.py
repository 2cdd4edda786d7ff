"""What `Rerank(min_score=)` keeps of the best 10 hits, and how often it leaves none."""

import numpy as np

from harness import DataSet, parser, print_table, with_mean
from hybrid_rag import Rerank
from vector_cache import CachedCrossEncoder, CachedEmbedder

CUTOFFS = (0.01, 0.1, 0.5)
OFF_TOPIC = [  # written by a model, to have no answer in any of the sets
    "how long should sourdough rise in the fridge",
    "best way to teach a puppy to sit",
    "can I renew my passport by mail",
    "why does my violin squeak on the E string",
    "wedding speech for a younger sister",
    "怎么注销信用卡不影响征信",
    "租房押金不退怎么办",
    "公积金异地转移需要什么材料",
]


def measure(data, rerank):
    index = data.index(CachedEmbedder())
    judged = [
        (hit.trace["rerank"]["relevance"], data.judgments.qrels[id].get(hit.id, 0) > 0)
        for id, query in data.judgments.queries.items()
        for hit in index.search(query, rerank=rerank)
    ]
    relevance, relevant = map(np.array, zip(*judged, strict=True))
    stray = [index.search(query, rerank=rerank) for query in OFF_TOPIC]
    best = np.array([max(hit.trace["rerank"]["relevance"] for hit in hits) for hits in stray])
    row = {}
    for cutoff in CUTOFFS:
        row[f"{cutoff}: relevant kept"] = float((relevance[relevant] >= cutoff).mean())
        row[f"{cutoff}: others kept"] = float((relevance[~relevant] >= cutoff).mean())
        row[f"{cutoff}: off topic, no hit"] = float((best < cutoff).mean())
    return row


if __name__ == "__main__":
    options, rerank = parser(__doc__).parse_args(), Rerank(CachedCrossEncoder(), depth=10)
    sets = (DataSet.read(folder, options.queries) for folder in options.folders)
    print_table(with_mean({data.name: measure(data, rerank) for data in sets}), 2)
