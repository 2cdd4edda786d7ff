"""hybrid_rag for LangChain: retrievers, a vector store, compressors and embeddings."""

try:
    import langchain_core  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "langchain_core":
        raise  # Installed but broken: our advice would mislead.
    from hybrid_rag.errors import MissingDependencyError

    raise MissingDependencyError(
        "langchain_hybrid_rag needs LangChain. Run: pip install langchain-core"
    ) from error

from langchain_hybrid_rag.embeddings import HybridEmbeddings
from langchain_hybrid_rag.retriever import HybridRetriever

__all__ = [
    "HybridEmbeddings",
    "HybridRetriever",
]
