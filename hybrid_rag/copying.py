"""Copies documents and their vectors from one store to another, a page at a time."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from hybrid_rag.errors import SettingsError
from hybrid_rag.stores.contract import Change, Store
from hybrid_rag.writing import Writer

PAGE = 512


def copy(source: Store, embedder: Mapping[str, Any] | None, writer: Writer) -> int:
    """`embedder` is the record of what made the source's vectors.

    Stores skip a document that they already hold, so a second run writes only what is missing.
    """
    snapshot, settings, copied = source.snapshot(), {}, 0
    writer = replace(writer, origin=source)
    if snapshot.dimensions:
        _check(embedder, writer)
        if not writer.store.snapshot().dimensions and embedder:
            settings = {"embedder": embedder}
    documents = snapshot.scan()
    while page := list(islice(documents, PAGE)):
        if snapshot.dimensions:
            # One view for both, so that a text goes with its own vectors. A new one holds nothing.
            view, ids = source.snapshot(), [document.id for document in page]
            embeddings = view.embeddings(ids)
            found = view.documents(ids)
            page = [found[id] for id in ids if id in found]
            sparse, check = writer.sparse_vectors(page), writer.check_splade
            writer.store.commit(Change(page, embeddings, None, settings, check, sparse))
        else:
            writer.write(page, None)
        settings, copied = {}, copied + len(page)
    return copied


def _check(embedder: Mapping[str, Any] | None, writer: Writer) -> None:
    target = writer.store.snapshot()
    if writer.vectorizer is not None and embedder:
        writer.vectorizer.check(target.embedder if target.dimensions else None, load=False)
        writer.vectorizer.check(embedder, load=False)
    elif target.count():
        ours, theirs = (record and record["name"] for record in (embedder, target.embedder))
        if ours != theirs:
            raise SettingsError(
                f"The source's embedder is {ours}, and the target's is {theirs}. Copy into an "
                "empty index, or embed again with target.add(source)."
            )
