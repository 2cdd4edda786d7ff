"""hybrid_rag for LangChain: retrievers, a vector store, compressors and embeddings."""

from hybrid_rag.errors import MissingDependencyError

try:
    import langchain_core  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "langchain_core":
        raise  # Installed but broken: our advice would mislead.
    raise MissingDependencyError(
        "langchain_hybrid_rag needs LangChain. Run: pip install langchain-core "
        "(or install hybrid-rag with its langchain extra)."
    ) from error

from langchain_hybrid_rag.bm25 import BM25Retriever
from langchain_hybrid_rag.compressors import CrossEncoderRerank, RRFCompressor
from langchain_hybrid_rag.embeddings import HybridEmbeddings
from langchain_hybrid_rag.ensemble import EnsembleRetriever
from langchain_hybrid_rag.retriever import HybridRetriever
from langchain_hybrid_rag.self_query import HybridTranslator
from langchain_hybrid_rag.vector_store import HybridVectorStore

__all__ = [
    "BM25Retriever",
    "CrossEncoderRerank",
    "EnsembleRetriever",
    "HybridEmbeddings",
    "HybridRetriever",
    "HybridTranslator",
    "HybridVectorStore",
    "RRFCompressor",
]
