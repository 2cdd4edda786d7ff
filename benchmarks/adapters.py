"""What each adapter adds to a query for 10 results, in CPU time.

    python benchmarks/adapters.py

The index answers with hits that it found earlier, so that the search's own cost and noise stay out.
"Framework" is a retriever of that framework that only returns a ready list: its callbacks and spans
cost the same under any class. "Adapter" is the rest. Each figure is the best of 15 rounds of 100.
"""

import random
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.retrievers import BaseRetriever as LangChainRetriever
from llama_index.core.base.base_retriever import BaseRetriever as LlamaIndexRetriever
from llama_index.core.node_parser import TokenTextSplitter
from llama_index.core.schema import Document as LlamaIndexDocument
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters, VectorStoreQuery

import langchain_hybrid_rag as langchain
import llama_index_hybrid_rag as llama_index
from hybrid_rag import Hits, HybridIndex, Request, Stage

K, QUERY = 10, "word1 word2 word3"
METADATA = {"file_name": "manual.pdf", "page": 3, "year": 2024, "tags": ["a", "b"]}


class Replay(Stage[Request, Any]):
    def __init__(self, hits: Hits) -> None:
        self.hits = hits

    def run(self, batch: Any) -> Any:
        raise NotImplementedError

    def search_batch(self, queries: Any, k: int = K, **options: Any) -> list[Hits]:
        return [self.hits for _ in queries]


class ReadyLangChain(LangChainRetriever):
    ready: Any

    def _get_relevant_documents(self, query: str, *, run_manager: Any) -> Any:
        return self.ready


class ReadyLlamaIndex(LlamaIndexRetriever):
    ready: Any

    def _retrieve(self, query_bundle: Any) -> Any:
        return self.ready


def replay(index: HybridIndex) -> None:
    stage = Replay(index.search(QUERY, K))
    assert len(stage.hits) == K
    index._chain = lambda *args, **options: stage


def milliseconds(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, "import gc; gc.enable()", time.process_time, 15, 100)) * 10


def main() -> None:
    words = partial(random.Random(0).choices, [f"word{i}" for i in range(500)])
    settings = {"embedder": DeterministicFakeEmbedding(size=384)}
    documents = [Document(" ".join(words(k=150)), metadata=METADATA) for _ in range(100)]
    chain = langchain.HybridRetriever.from_documents(documents, k=K, **settings)
    keywords = langchain.BM25Retriever.from_documents(documents, k=K)
    # Split from longer documents, so that nodes have their source and neighbours.
    sources = [
        LlamaIndexDocument(text=" ".join(words(k=1500)), metadata=METADATA) for _ in range(10)
    ]
    nodes = TokenTextSplitter(chunk_size=350, chunk_overlap=0)(sources)
    llama = llama_index.HybridRetriever.from_nodes(nodes, similarity_top_k=K, **settings)
    filters = MetadataFilters(filters=[MetadataFilter(key="year", value=2024)])
    filtered = llama_index.HybridRetriever(llama.index, similarity_top_k=K, filters=filters)
    chain_store = langchain.HybridVectorStore(index=chain.index)
    llama_store = llama_index.HybridVectorStore(llama.index)
    vector = settings["embedder"].embed_query(QUERY)
    by_vector = VectorStoreQuery(vector, K, query_str=QUERY, mode="hybrid")

    ready_chain, ready_llama = ReadyLangChain(ready=chain.invoke(QUERY)), ReadyLlamaIndex()
    ready_llama.ready = llama.retrieve(QUERY)
    replay(chain.index)
    replay(llama.index)
    keywords.index.bm25 = Replay(keywords.index.search(QUERY, K))
    invoking = milliseconds(partial(ready_chain.invoke, QUERY))
    retrieving = milliseconds(partial(ready_llama.retrieve, QUERY))
    rows = {
        "LangChain HybridRetriever.invoke": (partial(chain.invoke, QUERY), invoking),
        "LangChain ... with a filter": (
            partial(chain.invoke, QUERY, filter={"year": 2024}),
            invoking,
        ),
        "LangChain BM25Retriever.invoke": (partial(keywords.invoke, QUERY), invoking),
        "LangChain HybridVectorStore.similarity_search": (
            partial(chain_store.similarity_search, QUERY, K),
            0,
        ),
        "LlamaIndex HybridRetriever.retrieve": (partial(llama.retrieve, QUERY), retrieving),
        "LlamaIndex ... with a filter": (partial(filtered.retrieve, QUERY), retrieving),
        "LlamaIndex HybridVectorStore.query": (partial(llama_store.query, by_vector), 0),
    }
    print("| Call | Adapter, ms | Framework, ms |\n| --- | --- | --- |")
    for name, (call, framework) in rows.items():
        print(f"| {name} | {milliseconds(call) - framework:.2f} | {framework:.2f} |")


if __name__ == "__main__":
    main()
