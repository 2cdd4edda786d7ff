"""nDCG@10 of the default search beside its own legs and the peers, all on the same vectors."""

import logging
import re
import warnings
from functools import cache, partial

import bm25s
import jieba
import Stemmer

from harness import DataSet, parser, print_table, with_mean
from hybrid_rag import RRF, Linear, Ranking, Request
from vector_cache import CachedEmbedder

DEPTH = 50


def stemmed(language):
    options = {"stopwords": language, "stemmer": Stemmer.Stemmer(language)}
    return partial(bm25s.tokenize, return_ids=False, show_progress=False, **options)


def segmented(texts):
    return [
        [w for w in jieba.lcut_for_search(text.lower()) if re.search(r"\w", w)] for text in texts
    ]


def bm25s_leg(data, tokenize):
    model = bm25s.BM25()
    model.index(tokenize([document.content for document in data.documents]), show_progress=False)

    @cache
    def search(query):
        depth = min(DEPTH, len(data.documents))
        [rows], [scores] = model.retrieve(tokenize([query]), k=depth, show_progress=False)
        return {data.documents[row].id: s for row, s in zip(rows, scores, strict=True) if s > 0}

    return search


def tuned_peer(data, dense):
    """bm25s with whichever tokenizer does best on this set, fused in the two usual ways."""
    tokenizers = {"english": stemmed("english"), "german": stemmed("german"), "jieba": segmented}
    legs = {name: bm25s_leg(data, tokenize) for name, tokenize in tokenizers.items()}
    scores = data.ndcg(**legs)
    keywords = legs[max(scores, key=scores.get)]

    def fused(rule, query):
        rankings = {"bm25": keywords(query), "dense": dense(query)}
        return rule.run([{n: Ranking(Request(query), s) for n, s in rankings.items()}])[0].scores

    return {
        "Tuned peer, min-max": partial(fused, Linear()),
        "Tuned peer, RRF": partial(fused, RRF()),
    }


def langchain_ensemble(data, dense):
    """BM25Retriever and EnsembleRetriever as they come."""
    with warnings.catch_warnings(action="ignore"):
        from langchain_classic.retrievers import EnsembleRetriever
        from langchain_community.retrievers import BM25Retriever
    from langchain_core.documents import Document
    from langchain_core.runnables import RunnableLambda

    documents = {d.id: Document(d.content, id=d.id) for d in data.documents}
    keywords = BM25Retriever.from_documents(documents.values(), k=DEPTH)
    vectors = RunnableLambda(lambda query: [documents[id] for id in dense(query)])
    ensemble = EnsembleRetriever(retrievers=[keywords, vectors])
    return lambda query: [document.id for document in ensemble.invoke(query)]


def measure(data, embedder, peers):
    index = data.index(embedder)
    embedder.embed_queries(data.queries)
    dense = cache(lambda query: index.dense.run([Request(query, depth=DEPTH)])[0].scores)
    searches = {"BM25": index.bm25.search, "Dense": dense, "Default": index.search}
    if peers:
        searches["Our legs, RRF"] = partial(index.search, fusion="rrf")
        searches |= tuned_peer(data, dense) | {"LangChain": langchain_ensemble(data, dense)}
    row = data.ndcg(**searches)
    return row | {"Default less its better leg": row["Default"] - max(row["BM25"], row["Dense"])}


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--embedder", help="a model's name; by default, the default")
    command.add_argument("--no-peers", action="store_true")
    options = command.parse_args()
    jieba.setLogLevel(logging.ERROR)
    embedder = CachedEmbedder(options.embedder)
    sets = (DataSet.read(folder, options.queries) for folder in options.folders)
    print_table(with_mean({s.name: measure(s, embedder, not options.no_peers) for s in sets}))
