"""Each technique's change in nDCG@10 and in CPU time, beside the search that it extends."""

import time
from functools import cache
from statistics import fmean, median

from harness import DataSet, machine, parser, print_table
from hybrid_rag import (
    MMR,
    Auto,
    Cascade,
    ColBERT,
    Feedback,
    Gather,
    MustContain,
    Prior,
    Rerank,
    Rewrite,
    SortKeywords,
)
from hybrid_rag.signals import Length
from vector_cache import CachedEmbedder

TIMED = 30  # queries


def techniques(data, index):
    """By name: the search to compare with, and the chain."""
    bm25, dense, default = index.bm25, index.dense, index.pipeline()
    feedback = bm25 >> Feedback(bm25)
    unrelated = dict(zip(data.queries, [*data.queries[1:], data.queries[0]], strict=True))
    return {
        "`MustContain()`": ("default", default >> MustContain()),
        "`MustContain(drop=False)`": ("default", default >> MustContain(drop=False)),
        "`MustContain(drop=False)` after RRF": (
            "RRF",
            index.pipeline(fusion="rrf") >> MustContain(drop=False),
        ),
        "`Prior` of length alone": ("default", default >> Prior(Length.of(data.documents))),
        "`MMR()`": ("default", default >> MMR()),
        "`Feedback`, BM25": ("BM25", feedback),
        "`Feedback`, dense": ("dense", bm25 >> Feedback(dense)),
        "`Feedback`, BM25, fused": ("default", Gather(bm25=feedback, dense=dense) >> Auto()),
        "`Rewrite`, with another query as the rewrite": (
            "default",
            Rewrite(default, unrelated.get),
        ),
        "`SortKeywords`": ("default", SortKeywords(default)),
        "`Cascade(bm25, dense)`": ("dense", Cascade(bm25, dense)),
    }


def with_models(options, index):
    default, chains = index.pipeline(), {}
    if options.colbert:
        chains["`Rerank(ColBERT())`"] = "default", default >> Rerank(colbert())
    if options.llm:
        stage = Rewrite(default, generator(options.llm), prompt=Rewrite.ANSWER)
        chains["`Rewrite`, hypothetical answer"] = "default", stage
    return chains


colbert = cache(ColBERT)


@cache
def generator(name):
    from transformers import pipeline

    chat = pipeline("text-generation", name, dtype="float32")

    def answer(prompt):
        messages = [{"role": "user", "content": prompt}]
        [output] = chat(messages, max_new_tokens=40, do_sample=False, return_full_text=False)
        return output["generated_text"]

    return answer


def measure(data, chain, again):
    """nDCG@10, and the median CPU milliseconds. Timing `again` leaves out the cached embedder."""
    times = []

    def search(query):
        started = time.process_time()
        hits = chain.search(query)
        times.append(1000 * (time.process_time() - started))
        return hits

    [ndcg] = data.ndcg(chain=search).values()
    if again:
        times.clear()
        for query in data.queries[:TIMED]:
            search(query)
    return ndcg, median(times)


def main(options):
    embedder, heavy = CachedEmbedder(), options.colbert or options.llm
    changes, costs = {}, {}
    for data in (DataSet.read(folder, options.queries) for folder in options.folders):
        index = data.index(embedder)
        embedder.embed_queries(data.queries)
        plain = {"default": index.pipeline(), "RRF": index.pipeline(fusion="rrf")}
        plain |= {"BM25": index.bm25, "dense": index.dense}
        before = {name: measure(data, chain, True) for name, chain in plain.items()}
        chains = with_models(options, index) if heavy else techniques(data, index)
        for name, (base, chain) in chains.items():
            ndcg, milliseconds = measure(data, chain, not heavy)
            changes.setdefault((name, base), {})[data.name] = ndcg - before[base][0]
            costs.setdefault(name, []).append(milliseconds - before[base][1])
    print(machine())
    print_table(
        {
            name: {"against": base}
            | {set: f"{change:+.3f}" for set, change in by_set.items()}
            | {"mean": f"{fmean(by_set.values()):+.3f}", "CPU ms": f"{fmean(costs[name]):+.1f}"}
            for (name, base), by_set in changes.items()
        }
    )


if __name__ == "__main__":
    command = parser(__doc__, queries=200)
    command.add_argument("--colbert", action="store_true", help="measure ColBERT instead")
    command.add_argument("--llm", help="measure this chat model's hypothetical answers instead")
    main(command.parse_args())
