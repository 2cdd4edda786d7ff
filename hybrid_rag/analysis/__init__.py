"""Text to terms."""

from hybrid_rag.analysis.analyzer import Analyzer

__all__ = ["Analyzer"]
