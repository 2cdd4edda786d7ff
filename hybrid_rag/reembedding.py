"""Changes an index's embedder: resumably, and for searches in one step."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from hybrid_rag.documents import Document
from hybrid_rag.errors import ModelError
from hybrid_rag.models.vectorizer import SAME, Record, Vectorizer, generation
from hybrid_rag.stores.contract import Change, Snapshot
from hybrid_rag.stores.embedded.staging import Staging
from hybrid_rag.stores.embedded.store import EmbeddedStore
from hybrid_rag.vectors import Embedding
from hybrid_rag.writing import EMBEDDED_PER_COMMIT

IDENTICAL = 0.99999  # a model that was tuned a little can stay above SAME


def reembed(store: EmbeddedStore, current: Record | None, new: Vectorizer) -> int:
    """Gives the number of documents switched: none, if `current` records this very embedder."""
    store.require_writable()
    record = new.probed_record()
    if _is_of(current, new, IDENTICAL):
        new.record["generation"] = generation(current)
        return 0
    run = store.settings().get("reembedding")
    if not (run and _is_of(run["embedder"], new, SAME)):
        run = {"embedder": record, "token": secrets.token_hex(8)}
        store.commit(Change(settings={"reembedding": run}))
    size = len(record["probe"])

    def embed(documents: Sequence[Document]) -> Mapping[str, Embedding]:
        found = new.embed_documents(documents)
        if any(each.vectors.shape[1] != size for each in found.values()):
            raise ModelError(f"{record['name']} gives queries and documents different dimensions.")
        return found

    def settings(snapshot: Snapshot) -> dict[str, Any]:
        new.record["generation"] = generation(snapshot.embedder) + 1
        return {"embedder": new.probed_record(), "dimensions": size, "reembedding": None}

    staging = Staging(store, run["token"], embed, EMBEDDED_PER_COMMIT)
    # Twice, so that little of what others wrote meanwhile is embedded with them locked out.
    staging.fill(staging.fill(0))
    return staging.swap(settings)


def _is_of(record: Record | None, vectorizer: Vectorizer, cosine: float) -> bool:
    return (
        record is not None
        and "probe" in record
        and record["name"] == vectorizer.record["name"]
        and vectorizer.agrees(record, cosine)
    )
