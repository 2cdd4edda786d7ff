"""The stacks that search.py compares. Each is built into a folder, and opened by a new process.

All return 10 hits from 50 candidates a leg, and embed each query with the default model.
"""

import json
import re
import uuid
import warnings

MODEL = "ibm-granite/granite-embedding-97m-multilingual-r2"
K, DEPTH = 10, 50

warnings.simplefilter("ignore")


def point_id(id):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, id))


def is_chinese(text):
    return re.search("[\u4e00-\u9fff]", text) is not None


def segmented(text):
    import jieba

    jieba.setLogLevel("ERROR")
    return jieba.lcut_for_search(text)


def sentence_transformer():
    from expert_models import HAS_BF16, load

    return load("SentenceTransformer", MODEL, "auto" if HAS_BF16 else "float32")


def fill_qdrant(folder, records, vectors, payload):
    from qdrant_client import QdrantClient, models

    client = QdrantClient(path=str(folder / "qdrant"))
    client.create_collection("c", models.VectorParams(size=vectors.shape[1], distance="Cosine"))
    # Local mode would wait for the disk after every point.
    client._client.collections["c"].storage.storage.execute("PRAGMA synchronous = OFF")
    ids = [point_id(record["_id"]) for record in records]
    client.upload_collection("c", vectors, map(payload, records), ids, batch_size=1000)
    client.close()


def content(record):
    return f"{record['title']}\n{record['text']}"


class Core:
    @staticmethod
    def build(folder, records, vectors):
        from hybrid_rag import Document, HybridIndex

        documents = [
            Document(r["text"], id=r["_id"], title=r["title"], metadata=r["metadata"])
            for r in records
        ]
        with HybridIndex(folder / "index") as index:
            index.add(documents, vectors=vectors)
            index.search(records[0]["text"])  # fills the caches that are made once an install

    def __init__(self, folder):
        from hybrid_rag import HybridIndex

        self.index = HybridIndex(folder / "index")
        self.search, self.batch = self.index.search, self.index.search_batch
        self.asearch = self.index.asearch

    def add(self, record, vector):
        from hybrid_rag import Document

        self.index.add([Document(content(record), id=record["_id"])], vectors=[vector])


class OurLangChain(Core):
    def __init__(self, folder):
        from langchain_hybrid_rag import HybridRetriever

        super().__init__(folder)
        retriever = HybridRetriever(index=self.index, k=K)
        self.search, self.batch, self.asearch = retriever.invoke, retriever.batch, retriever.ainvoke


class OurLlamaIndex(Core):
    def __init__(self, folder):
        from llama_index_hybrid_rag import HybridRetriever

        super().__init__(folder)
        retriever = HybridRetriever(index=self.index, similarity_top_k=K)
        self.search, self.batch, self.asearch = retriever.retrieve, None, retriever.aretrieve


class LangChain:
    """BM25Retriever cannot be saved, so it is built again from the saved texts."""

    batch = asearch = None

    @staticmethod
    def build(folder, records, vectors):
        def payload(record):
            return {"page_content": content(record), "metadata": record["metadata"]}

        fill_qdrant(folder, records, vectors, payload)
        (folder / "texts.json").write_text(json.dumps(list(map(content, records))))

    def __init__(self, folder):
        from langchain_core.embeddings import Embeddings
        from langchain_qdrant import QdrantVectorStore
        from qdrant_client import QdrantClient

        model = sentence_transformer()

        class Model(Embeddings):
            def embed_query(self, text):
                return model.encode(text).tolist()

            def embed_documents(self, texts):
                return model.encode(texts).tolist()

        self.store = QdrantVectorStore(QdrantClient(path=str(folder / "qdrant")), "c", Model())
        self.texts = json.loads((folder / "texts.json").read_text())
        self.assemble()

    def assemble(self):
        from langchain_classic.retrievers import EnsembleRetriever
        from langchain_community.retrievers import BM25Retriever

        split = segmented if is_chinese(self.texts[0]) else str.split
        keywords = BM25Retriever.from_texts(self.texts, k=DEPTH, preprocess_func=split)
        vectors = self.store.as_retriever(search_kwargs={"k": DEPTH})
        self.ensemble = EnsembleRetriever(retrievers=[keywords, vectors])

    def search(self, query):
        return self.ensemble.invoke(query)[:K]

    def add(self, record, vector):
        payload = {"page_content": content(record)}
        self.store.client.upload_collection("c", [vector], [payload], [point_id(record["_id"])])
        self.texts.append(content(record))
        self.assemble()


class LlamaIndex:
    batch = asearch = None

    @staticmethod
    def node(record):
        from llama_index.core.schema import TextNode

        return TextNode(text=content(record), id_=point_id(record["_id"]))

    @classmethod
    def build(cls, folder, records, vectors):
        from llama_index.core.vector_stores.utils import node_to_metadata_dict
        from llama_index.retrievers.bm25 import BM25Retriever

        fill_qdrant(folder, records, vectors, lambda r: node_to_metadata_dict(cls.node(r)))
        keywords = BM25Retriever(list(map(cls.node, records)), similarity_top_k=DEPTH)
        keywords.persist(str(folder / "bm25"))

    def __init__(self, folder):
        from llama_index.core import VectorStoreIndex
        from llama_index.core.embeddings import BaseEmbedding
        from llama_index.retrievers.bm25 import BM25Retriever
        from llama_index.vector_stores.qdrant import QdrantVectorStore
        from qdrant_client import QdrantClient

        model = sentence_transformer()

        class Model(BaseEmbedding):
            def _get_query_embedding(self, query):
                return model.encode(query).tolist()

            _get_text_embedding = _aget_query_embedding = _get_query_embedding

        self.store = QdrantVectorStore("c", QdrantClient(path=str(folder / "qdrant")))
        index = VectorStoreIndex.from_vector_store(self.store, Model())
        self.vectors = index.as_retriever(similarity_top_k=DEPTH)
        self.assemble(BM25Retriever.from_persist_dir(str(folder / "bm25")))

    def assemble(self, keywords):
        from llama_index.core.llms import MockLLM
        from llama_index.core.retrievers import QueryFusionRetriever

        self.keywords = keywords
        options = {"num_queries": 1, "similarity_top_k": K, "use_async": False}
        legs = [keywords, self.vectors]
        self.fusion = QueryFusionRetriever(legs, MockLLM(), mode="reciprocal_rerank", **options)

    def search(self, query):
        return self.fusion.retrieve(query)

    def add(self, record, vector):
        from llama_index.core.vector_stores.utils import metadata_dict_to_node

        node = self.node(record)
        self.store.add([node.model_copy(update={"embedding": vector.tolist()})])
        nodes = [*map(metadata_dict_to_node, self.keywords.corpus), node]
        self.assemble(type(self.keywords)(nodes, similarity_top_k=DEPTH))


class Expert:
    """bm25s on numba, FAISS HNSW at our recall@10, the fastest model setting, and RRF."""

    @classmethod
    def build(cls, folder, records, vectors):
        import faiss

        from expert_models import fastest

        texts, titles = list(map(content, records)), [r["title"] for r in records[:32]]
        cls.keyword_index(texts).save(str(folder / "bm25"))
        graph = faiss.IndexHNSWFlat(vectors.shape[1], 48, faiss.METRIC_INNER_PRODUCT)
        graph.hnsw.efConstruction = 256
        graph.add(vectors)
        probes = vectors[:200] + vectors[200:400]
        truth = faiss.knn(probes, vectors, K, faiss.METRIC_INNER_PRODUCT)[0][:, -1:] - 1e-5
        graph.hnsw.efSearch = DEPTH
        while (graph.search(probes, K)[0] >= truth).mean() < 0.995:  # what our builds aim at
            graph.hnsw.efSearch = int(graph.hnsw.efSearch * 1.3)
        faiss.write_index(graph, str(folder / "faiss"))
        setting, _ = fastest("SentenceTransformer", MODEL, titles, [1])
        (folder / "rest.json").write_text(json.dumps([setting, texts]))

    @staticmethod
    def tokenize(texts, **options):
        import bm25s
        import Stemmer

        if is_chinese(texts[0]):
            return list(map(segmented, texts))
        return bm25s.tokenize(texts, stemmer=Stemmer.Stemmer("en"), show_progress=False, **options)

    @classmethod
    def keyword_index(cls, texts):
        import bm25s

        keywords = bm25s.BM25(backend="numba")
        keywords.index(cls.tokenize(texts), show_progress=False)
        return keywords

    def __init__(self, folder):
        import threading

        import bm25s
        import faiss

        from expert_models import load

        setting, self.texts = json.loads((folder / "rest.json").read_text())
        self.model = load("SentenceTransformer", MODEL, setting)
        self.keywords = bm25s.BM25.load(str(folder / "bm25"))
        self.graph = faiss.read_index(str(folder / "faiss"))
        self.numba_lock = threading.Lock()  # its default threading layer admits one caller
        faiss.omp_set_num_threads(1)  # else its pool and the model's fight for the cores

    def search(self, query):
        return self.batch([query])[0]

    async def asearch(self, query):
        import asyncio

        return await asyncio.to_thread(self.search, query)

    def batch(self, queries):
        vectors = self.model.encode(queries, normalize_embeddings=True, show_progress_bar=False)
        terms = self.tokenize(queries, return_ids=False)
        with self.numba_lock:
            matches, _ = self.keywords.retrieve(terms, k=DEPTH, show_progress=False)
        return list(map(self.fuse, matches.tolist(), self.graph.search(vectors, DEPTH)[1].tolist()))

    def fuse(self, *legs):
        scores = {}
        for leg in legs:
            for rank, row in enumerate(leg, 1):
                scores[row] = scores.get(row, 0) + 1 / (60 + rank)
        return [self.texts[row] for row in sorted(scores, key=scores.get, reverse=True)[:K]]

    def add(self, record, vector):
        self.graph.add(vector[None])
        self.texts.append(content(record))
        self.keywords = self.keyword_index(self.texts)


STACKS = {
    "hybrid_rag": Core,
    "its LangChain retriever": OurLangChain,
    "its LlamaIndex retriever": OurLlamaIndex,
    "LangChain": LangChain,
    "LlamaIndex": LlamaIndex,
    "Expert": Expert,
}
