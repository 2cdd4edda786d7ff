"""An index's embedder: loaded when first needed, its answers checked, its identity on record."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.arguments import DEFAULT
from hybrid_rag.documents import Document
from hybrid_rag.errors import InputTypeError, ModelError, SettingsError
from hybrid_rag.models.embedder import DEFAULT_EMBEDDER, Embedder, embedder_name
from hybrid_rag.threads import Lock
from hybrid_rag.vectors import Embedding, unit_rows
from hybrid_rag.windows import model_windows

Record = Mapping[str, Any]

# Two embedders are the same if they give this text the same vector, whatever they are called.
PROBE = "Which index holds these documents? 这些文档在哪个索引里？"
SAME = 0.99  # int8 on another CPU stays above 0.997


def generation(record: Record | None) -> int:
    """How many times the index was embedded again."""
    return int((record or {}).get("generation", 0))


class Vectorizer:
    """`record` describes the embedder as JSON: its name, how to load it, and its probe vector."""

    def __init__(self, embedder: Any, stored: Record | None) -> None:
        self._model, self._lock = None, Lock()
        self._probe: NDArray[np.float32] | None = None
        self._accepted: Record | None = None
        self.successor: Vectorizer | None = None
        self.record: dict[str, Any]
        if embedder is DEFAULT:
            self.record = dict(stored or {"name": DEFAULT_EMBEDDER, "options": {}})
            self.record.pop("probe", None)
        elif isinstance(embedder, str | Path):
            name = embedder_name(embedder)
            same = stored is not None and stored["name"] == name
            self.record = {
                "name": name,
                "options": stored["options"] or {} if stored and same else {},
            }
        elif isinstance(embedder, Embedder):
            self._model, self.record = (
                embedder,
                {"name": embedder.name, "options": embedder.prompts},
            )
        elif hasattr(embedder, "embed_documents") and hasattr(embedder, "embed_query"):
            self._model, self.record = embedder, {"name": _describe(embedder), "options": None}
        else:
            raise InputTypeError(
                "embedder must be a model's name or folder, None, or an object with "
                f"embed_documents and embed_query; not a {type(embedder).__name__}."
            )
        if generation(stored):
            self.record["generation"] = generation(stored)

    @property
    def loaded(self) -> bool:
        return self._model is not None

    @property
    def model(self) -> Any:
        with self._lock:
            if self._model is None:
                if self.record["options"] is None:
                    raise SettingsError(
                        f"The index was built with your own embedder, {self.record['name']}. "
                        "Pass it again as embedder=, or search with mode='bm25'."
                    )
                self._model = Embedder(self.record["name"], **self.record["options"])
            return self._model

    def probed_record(self) -> dict[str, Any]:
        return {**self.record, "probe": self._probe_vector().tolist()}

    def _probe_vector(self) -> NDArray[np.float32]:
        if self._probe is None:
            self._probe = self.embed_queries([PROBE])[0]
        return self._probe

    def matching(self, stored: Record | None) -> "Vectorizer":
        """The checked embedder for these vectors: this one, or what `reembed` put in its place."""
        if stored is None or generation(stored) <= generation(self.record):
            self.check(stored)
            return self
        with self._lock:
            successor = self.successor
            while successor is not None and generation(successor.record) != generation(stored):
                successor = successor.successor
            if successor is None:
                successor = self.successor = Vectorizer(DEFAULT, stored)
        successor.check(stored)
        return successor

    def agrees(self, stored: Record, cosine: float = SAME) -> bool:
        """Whether this embedder would have made the vectors on record."""
        prompts = {(r["options"] or {}).get("document_prompt") for r in (stored, self.record)}
        if len(prompts - {None}) > 1:
            return False
        if "probe" not in stored:
            return bool(stored["name"] == self.record["name"])
        theirs, ours = np.array(stored["probe"]), self._probe_vector()
        return bool(theirs.shape == ours.shape and theirs @ ours >= cosine)

    def check(self, stored: Record | None, *, load: bool = True) -> None:
        """Refuse to mix this embedder's vectors with those of the one on record.

        With `load=False`, a model of the recorded name is trusted until it is loaded anyway.
        """
        if stored is None or stored is self._accepted:
            return
        same = stored["name"] == self.record["name"]
        if same and not load and not self.loaded:
            return
        if not self.agrees(stored):
            raise SettingsError(
                f"The index's vectors were made by {stored['name']}, and {self.record['name']} "
                + (
                    "now gives different ones: its weights or prompts have changed. "
                    if same
                    else "is a different embedder. "
                )
                + "Open the index with the embedder that built it. To change, open it without "
                "embedder= and call reembed(embedder)."
            )
        self._accepted = stored

    def embed_queries(self, texts: Sequence[str]) -> NDArray[np.float32]:
        model = self.model
        if hasattr(model, "embed_queries"):
            return self._checked(model.embed_queries(list(texts)), len(texts))
        return self._checked([model.embed_query(text) for text in texts], len(texts))

    def embed_documents(self, documents: Sequence[Document]) -> dict[str, Embedding]:
        """By id. Equal windows are embedded once."""
        cut = {document.id: model_windows(document, self.model) for document in documents}
        texts = list(dict.fromkeys(text for found in cut.values() for text in found.values()))
        vectors = self._checked(self.model.embed_documents(texts), len(texts))
        place = {text: i for i, text in enumerate(texts)}
        return {
            id: Embedding(vectors[[place[text] for text in found.values()]], np.array(list(found)))
            for id, found in cut.items()
        }

    def _checked(self, vectors: Any, count: int) -> NDArray[np.float32]:
        return unit_rows(vectors, count, f"The embedder {self.record['name']}", ModelError)


def _describe(embedder: Any) -> str:
    """Its class and model's name. Never its repr, which may show a key."""
    names = (getattr(embedder, key, None) for key in ("model_name", "model", "model_id", "name"))
    name = next((name for name in names if isinstance(name, str) and "://" not in name), None)
    return type(embedder).__name__ + (f"({name})" if name else "")
