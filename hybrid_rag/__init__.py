"""Hybrid retrieval for RAG: BM25 and Qdrant, fused and reranked, in Chinese and English."""

from typing import TYPE_CHECKING, Any

from hybrid_rag.analysis import Analyzer
from hybrid_rag.analysis.query import Query
from hybrid_rag.chunking import chunk
from hybrid_rag.documents import Document
from hybrid_rag.errors import HybridRagError
from hybrid_rag.fusion.auto import Auto
from hybrid_rag.fusion.linear import Linear
from hybrid_rag.fusion.rrf import RRF
from hybrid_rag.index import HybridIndex
from hybrid_rag.models.colbert import ColBERT
from hybrid_rag.models.cross_encoder import CrossEncoder
from hybrid_rag.models.embedder import Embedder
from hybrid_rag.models.splade import Splade
from hybrid_rag.postprocessors.mmr import MMR
from hybrid_rag.postprocessors.must_contain import MustContain
from hybrid_rag.postprocessors.per_source import PerSource
from hybrid_rag.postprocessors.prior import Prior
from hybrid_rag.postprocessors.rerank import Rerank
from hybrid_rag.postprocessors.widen import Widen
from hybrid_rag.rankings import Hit, Ranking, Request
from hybrid_rag.results import Hits
from hybrid_rag.retrievers.cascade import Cascade
from hybrid_rag.retrievers.rank_bm25 import RankBM25
from hybrid_rag.rewrite.feedback import Feedback
from hybrid_rag.rewrite.fuzzy import Fuzzy
from hybrid_rag.rewrite.keywords import SortKeywords
from hybrid_rag.rewrite.llm import Rewrite
from hybrid_rag.stages import Gather, Stage
from hybrid_rag.stores.vector_index import VectorIndex

if TYPE_CHECKING:
    from hybrid_rag.evaluation import evaluate, tune

__all__ = [
    "MMR",
    "RRF",
    "Analyzer",
    "Auto",
    "Cascade",
    "ColBERT",
    "CrossEncoder",
    "Document",
    "Embedder",
    "Feedback",
    "Fuzzy",
    "Gather",
    "Hit",
    "Hits",
    "HybridIndex",
    "HybridRagError",
    "Linear",
    "MustContain",
    "PerSource",
    "Prior",
    "Query",
    "RankBM25",
    "Ranking",
    "Request",
    "Rerank",
    "Rewrite",
    "SortKeywords",
    "Splade",
    "Stage",
    "VectorIndex",
    "Widen",
    "chunk",
    "evaluate",
    "tune",
]


def __getattr__(name: str) -> Any:
    if name not in ("evaluate", "tune"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from hybrid_rag import evaluation  # on first use: an app that only searches never pays for it

    return getattr(evaluation, name)
