"""The `hybrid-rag` command."""

from hybrid_rag.cli.app import main

__all__ = ["main"]
