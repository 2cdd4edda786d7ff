"""Opens a store with the settings that it holds and those that the caller gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hybrid_rag import settings
from hybrid_rag.analysis import Analyzer
from hybrid_rag.analysis.schema import Schema
from hybrid_rag.arguments import DEFAULT
from hybrid_rag.errors import InputError, SettingsError, SnapshotExpiredError
from hybrid_rag.stores.contract import Change, Snapshot, Store, retried
from hybrid_rag.stores.embedded.database import Database
from hybrid_rag.stores.embedded.store import EmbeddedStore

MakeStore = Callable[[Schema, str | None], Store]

_INHERITED = {"analyzer", "fields", "bm25", "defaults", "embedder", "splade"}


@dataclass(frozen=True)
class Opened:
    store: Store
    settings: settings.Settings
    given: Mapping[str, Any]  # the arguments that were not left out
    make_store: MakeStore

    def inheriting(self, stored: Mapping[str, Any], given: Mapping[str, Any]) -> "Opened":
        """This empty store, opened with another's settings and arguments where it has none."""
        self.store.commit(Change(settings={key: stored[key] for key in stored.keys() & _INHERITED}))
        return _open(self.make_store, self.store.settings(), {**given, **self.given}, False)


def embedded(folder: Path | None, read_only: bool, given: Mapping[str, Any]) -> Opened:
    database = Database(folder, read_only)
    make_store = partial(EmbeddedStore, database)
    try:
        return retried(lambda: _open(make_store, database.settings(), given, database.read_only))
    except BaseException:
        database.close()
        raise


def on_qdrant(
    target: Any,
    name: str,
    read_only: bool,
    given: Mapping[str, Any],
    *,
    adopt: bool,
    reanalyze: bool,
    **options: Any,
) -> Opened:
    from hybrid_rag.stores.qdrant.opening import opened
    from hybrid_rag.stores.qdrant.store import QdrantStore

    if read_only and (adopt or reanalyze):
        raise InputError("adopt and reanalyze write to the collection: leave out read_only.")
    if adopt and "splade" in given:
        raise InputError("An adopted collection takes no splade=: copy_to one of your own.")
    probe = partial(settings.probed_embedder, given.get("embedder", DEFAULT)) if adopt else None
    with opened(target, name, read_only, probe, **options) as collection:
        state = collection.state()
        if state.size and not reanalyze:
            settings.require_same_terms(state.settings, given)
        make_store = partial(QdrantStore, collection, read_only)
        result = _open(make_store, state.settings, given, read_only)
        if adopt or reanalyze:
            result.store.refresh(reanalyze and type(result.store.analyzer) is not Analyzer)
    return result


def _open(
    make_store: MakeStore, stored: Mapping[str, Any], given: Mapping[str, Any], read_only: bool
) -> Opened:
    chosen = settings.resolve(stored, **given)
    store, vectorizer = make_store(chosen.schema, chosen.fingerprint), chosen.vectorizer

    def may_take_splade(snapshot: Snapshot) -> None:
        name = chosen.changes.get("splade", snapshot.splade)
        if name != snapshot.splade and (read_only or snapshot.count()):
            raise SettingsError(
                f"The index has no SPLADE vectors of {name}. Make a new one with splade=, "
                "and fill it with old.copy_to(new), which embeds nothing again."
            )

    def unchanged(snapshot: Snapshot) -> None:
        if not store.remote and snapshot.embedder != stored.get("embedder"):
            raise SnapshotExpiredError("Another process changed the embedder meanwhile.")
        may_take_splade(snapshot)

    without_vectors = not stored.get("embedder") and "dimensions" not in stored
    if vectorizer and without_vectors and store.snapshot().count():
        unchanged(store.snapshot())
        raise SettingsError(
            f"The index was built with embedder=None, so {vectorizer.record['name']} has no "
            "vectors to search. Open it without embedder=, and call reembed(embedder)."
        )
    if chosen.changes and not read_only:
        store.commit(Change(settings=chosen.changes, check=unchanged))
    elif "splade" in chosen.changes:
        may_take_splade(store.snapshot())
    return Opened(store, chosen, given, make_store)
