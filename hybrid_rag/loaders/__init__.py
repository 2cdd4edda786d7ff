"""Files and folders as documents, and an index kept in step with them."""

from hybrid_rag.loaders.problems import LoadError, LoadWarning
from hybrid_rag.loaders.reading import load
from hybrid_rag.loaders.syncing import Changes, Sources, remove, sync

__all__ = ["Changes", "LoadError", "LoadWarning", "Sources", "load", "remove", "sync"]
