"""The keyword retriever, with the arguments of LlamaIndex's `BM25Retriever`."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import compress
from pathlib import Path
from typing import Any, Self

from llama_index.core.constants import DEFAULT_SIMILARITY_TOP_K
from llama_index.core.indices.base import BaseIndex
from llama_index.core.schema import BaseNode
from llama_index.core.vector_stores.types import MetadataFilters
from llama_index.core.vector_stores.utils import metadata_dict_to_node

from hybrid_rag.arguments import listed
from hybrid_rag.documents import plain
from hybrid_rag.errors import InputError, StorageError
from llama_index_hybrid_rag.analysis import TOKEN_PATTERN, Language, PatternAnalyzer, analyzer_for
from llama_index_hybrid_rag.retriever import HybridRetriever
from llama_index_hybrid_rag.sources import nodes_of, without_embeddings

ARGUMENTS_FILE, INDEX_FOLDER = "retriever.json", "index"
THEIR_CORPUS = "corpus.jsonl"  # written by LlamaIndex's own class


class BM25Retriever(HybridRetriever):
    """BM25 alone: it loads no model, and returns only nodes that share a term with the query.

    Text is cut by our `Analyzer` for `language`, unless `token_pattern` or `tokenizer` says how.
    `options` are those of `HybridRetriever`.
    """

    def __init__(
        self,
        nodes: Sequence[BaseNode] | None = None,
        stemmer: Any = None,
        language: Language = "en",
        existing_bm25: Any = None,
        similarity_top_k: int = DEFAULT_SIMILARITY_TOP_K,
        *,
        index: Any = None,
        docstore: Any = None,
        skip_stemming: bool = False,
        token_pattern: str = TOKEN_PATTERN,
        tokenizer: Callable[[str], list[str]] | None = None,
        corpus_weight_mask: Sequence[int] | None = None,
        **options: Any,
    ) -> None:
        nodes = [] if nodes is None else listed(nodes, "nodes")
        if isinstance(index, BaseIndex):
            nodes, index = nodes + nodes_of(index), None
        nodes += docstore.docs.values() if docstore else ()
        nodes += map(metadata_dict_to_node, existing_bm25.corpus) if existing_bm25 else ()
        if corpus_weight_mask:
            if len(corpus_weight_mask) != len(nodes) or set(corpus_weight_mask) - {0, 1}:
                raise InputError("corpus_weight_mask must have a 0 or a 1 for each node.")
            nodes = list(compress(nodes, corpus_weight_mask))
        if index is None:
            options.setdefault("embedder", None)
            nodes = without_embeddings(nodes)
        text_options = (language, stemmer, skip_stemming, token_pattern)
        if tokenizer or text_options != ("en", None, False, TOKEN_PATTERN):
            if "analyzer" in options:
                raise InputError("analyzer= replaces language, stemmer and the tokenizer options.")
            texts = (node.get_content() for node in nodes)
            options["analyzer"] = tokenizer or analyzer_for(*text_options, texts)
        super().__init__(
            index, nodes=nodes, similarity_top_k=similarity_top_k, mode="bm25", **options
        )

    def persist(self, path: str | Path, encoding: str = "utf-8") -> None:
        """Write the index, `similarity_top_k` and the filters to a folder."""
        index, filters = self._nodes.index, self.filters
        arguments: dict[str, Any] = {"similarity_top_k": self.similarity_top_k}
        if isinstance(filters, MetadataFilters):
            arguments["metadata_filters"] = filters.model_dump(mode="json")
        else:
            arguments["filters"] = plain(filters, "filters")
        if isinstance(index.analyzer, PatternAnalyzer):
            arguments["analyzer"] = asdict(index.analyzer)
        index.backup(Path(path, INDEX_FOLDER))
        Path(path, ARGUMENTS_FILE).expanduser().write_text(json.dumps(arguments), encoding)

    @classmethod
    def from_persist_dir(cls, path: str | Path, encoding: str = "utf-8", **options: Any) -> Self:
        """Opens our folder in place, or indexes the nodes in one that LlamaIndex's class wrote."""
        folder = Path(path).expanduser()
        try:
            saved = json.loads((folder / ARGUMENTS_FILE).read_text(encoding))
            if (folder / INDEX_FOLDER).is_dir():
                saved["path"] = folder / INDEX_FOLDER
            else:
                with (folder / THEIR_CORPUS).open(encoding=encoding) as lines:
                    saved["nodes"] = [metadata_dict_to_node(json.loads(line)) for line in lines]
        except (OSError, ValueError) as error:
            raise StorageError(f"{folder} holds no persisted BM25Retriever: {error}") from error
        if "metadata_filters" in saved:
            saved["filters"] = MetadataFilters.model_validate(saved.pop("metadata_filters"))
        if "analyzer" in saved:
            saved["analyzer"] = PatternAnalyzer(**saved["analyzer"])
        return cls(**saved | options)
