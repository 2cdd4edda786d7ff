"""Cuts documents into chunks that end where sentences, sections and code blocks do."""

from hybrid_rag.chunking.chunks import chunk, chunk_id

__all__ = ["chunk", "chunk_id"]
