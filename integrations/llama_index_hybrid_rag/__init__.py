"""hybrid_rag for LlamaIndex: retrievers, a vector store, postprocessors and an embedding."""

from hybrid_rag.errors import MissingDependencyError

try:
    import llama_index.core  # noqa: F401
except ModuleNotFoundError as error:
    if error.name not in ("llama_index", "llama_index.core"):
        raise  # Installed but broken: our advice would mislead.
    raise MissingDependencyError(
        "llama_index_hybrid_rag needs LlamaIndex. Run: pip install llama-index-core "
        "(or install hybrid-rag with its llama-index extra)."
    ) from error

from llama_index_hybrid_rag.bm25 import BM25Retriever
from llama_index_hybrid_rag.embedding import HybridEmbedding
from llama_index_hybrid_rag.fusion import FusionRetriever
from llama_index_hybrid_rag.nodes import TracedNode
from llama_index_hybrid_rag.postprocessors import CrossEncoderRerank, RRFPostprocessor
from llama_index_hybrid_rag.retriever import HybridRetriever
from llama_index_hybrid_rag.vector_store import HybridVectorStore

__all__ = [
    "BM25Retriever",
    "CrossEncoderRerank",
    "FusionRetriever",
    "HybridEmbedding",
    "HybridRetriever",
    "HybridVectorStore",
    "RRFPostprocessor",
    "TracedNode",
]
