"""An index that takes nodes, and decides whose vectors to believe.

LlamaIndex passes vectors around with no record of their model. They are believed when the app
gave the embedder as an object, or the index has none. An index that loads its model by name
checks them first, since the app may never have heard of that model.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from llama_index.core.schema import BaseNode

from hybrid_rag import Embedder, HybridIndex
from hybrid_rag.adapting.engines import as_index, open_engine
from hybrid_rag.arguments import listed
from hybrid_rag.errors import ModelError, SettingsError
from hybrid_rag.models.vectorizer import SAME
from hybrid_rag.vectors import unit_rows
from llama_index_hybrid_rag.embedding import as_embedder
from llama_index_hybrid_rag.nodes import to_document

RELATED = 0.25  # unrelated models' vectors have a cosine within about 2 / sqrt(size) of 0


class NodeIndex:
    """`engine` is an index or a chain; without one, `settings` open an index.

    Beside an engine, `embedder` is the model whose vectors it holds but cannot make itself.
    """

    def __init__(self, engine: Any = None, **settings: Any) -> None:
        if "embed_model" in settings and "embedder" not in settings:
            settings["embedder"] = settings.pop("embed_model")
        if "embedder" in settings:
            settings["embedder"] = as_embedder(settings["embedder"])
        given = settings.get("embedder")
        self._given = given if hasattr(given, "embed_query") else None
        self._borrowed = engine is not None and self._given is not None
        if self._borrowed and (own := _model_of(engine)) is not None:
            if own != given:
                raise SettingsError("The index has its own embedder, so leave out embedder=.")
            self._borrowed = False
        if engine is not None and self._given is not None:
            del settings["embedder"]
        self.engine = open_engine(engine, **settings)

    @property
    def index(self) -> HybridIndex:
        return as_index(self.engine)

    @property
    def model(self) -> Any:
        return _model_of(self.engine) if self._given is None else self._given

    @property
    def _by_name(self) -> bool:
        return self._given is None and isinstance(self.model, Embedder)

    def add(self, nodes: Iterable[BaseNode]) -> list[str]:
        """Upsert. A node's own embedding is stored in place of a new one, if it is believed."""
        nodes = listed(nodes, "nodes")
        documents = {document.id: document for document in map(to_document, nodes)}
        found = {node.node_id: node.embedding for node in nodes}
        vectors: dict[str, Any] = {id: vector for id, vector in found.items() if vector}
        if vectors and self._by_name:
            id, vector = next(iter(vectors.items()))
            if _cosine(vector, self.model.embed_documents([documents[id].content])[0]) < SAME:
                vectors = {}
        bare = [d for id, d in documents.items() if id not in vectors and d.content.strip()]
        if bare and self._borrowed:
            made = self.model.embed_documents([document.content for document in bare])
            vectors |= dict(zip((document.id for document in bare), made, strict=True))
        if vectors:
            self.index.add([documents[id] for id in vectors], vectors=list(vectors.values()))
        if rest := [document for id, document in documents.items() if id not in vectors]:
            self.index.add(rest)
        return [node.node_id for node in nodes]

    def query_vector(
        self, text: str, ready: Sequence[float] | None, stand_ins: Sequence[str] | None = None
    ) -> Any:
        """The vector to search with, or None to have the engine embed the text.

        `stand_ins` are embedded in place of the text and averaged, as in HyDE.
        """
        if ready is not None and (not text.strip() or self._believed(text, ready)):
            return ready
        texts = stand_ins or ([text] if self._borrowed and text.strip() else [])
        if not texts or self.model is None:
            return None
        made = [self.model.embed_query(each) for each in texts]
        return unit_rows(made, len(texts), "The embedder", ModelError).mean(axis=0)

    def _believed(self, text: str, ready: Sequence[float]) -> bool:
        if self._by_name:
            return _cosine(ready, self.model.embed_query(text)) > RELATED
        if not isinstance(self.engine, HybridIndex):
            return self._given is not None
        return self.model is None or len(ready) == self.engine.store.snapshot().dimensions


def _model_of(engine: Any) -> Any:
    """None also for a chain, and for a user's own embedder that was not passed again."""
    with suppress(SettingsError):
        return engine.embedder if isinstance(engine, HybridIndex) else None
    return None


def _cosine(a: Any, b: Any) -> float:
    """0 for vectors of different sizes."""
    return float(np.dot(*unit_rows([a, b], 2, "The embedding"))) if len(a) == len(b) else 0.0
