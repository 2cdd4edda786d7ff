"""Widens a chunk to its neighbours: a small chunk is found, and a larger one is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from hybrid_rag.arguments import whole_number
from hybrid_rag.chunking import chunk_id
from hybrid_rag.documents import Document
from hybrid_rag.rankings import Evidence, Notes, Ranking
from hybrid_rag.stages import Stage, as_ranking

_PLACE = {"document": str, "index": int, "version": str, "start": int, "end": int, "gap": str}


@dataclass(frozen=True)
class Widen(Stage[Ranking, Ranking]):
    """Gives each hit that `chunk` made the text of up to `before` and `after` chunks around it.

    A hit keeps its id and score, and its `passage` is the chunk that matched. Widening stops at a
    chunk that the filter excludes, or that a better hit holds; a hit that one holds is dropped.
    """

    before: int = 1
    after: int = 1

    def __post_init__(self) -> None:
        whole_number(self.before, "before", 0, 100)
        whole_number(self.after, "after", 0, 100)

    def run(self, batch: Sequence[Ranking]) -> list[Ranking]:
        return [self._widen(as_ranking(ranking, "Widen")) for ranking in batch]

    def _widen(self, ranking: Ranking) -> Ranking:
        hits = ranking.documents()
        sides = {hit.id: self._sides(place) for hit in hits if (place := _place(hit))}
        wanted = {id: 0.0 for both in sides.values() for side in both for id in side}
        # Through a ranking, which reads this search's snapshot and applies its filter.
        free = {d.id: d for d in ranking.rescored("neighbours", wanted).documents()}
        taken: set[str] = set()
        widened, notes = {}, {}
        for hit in (hit for hit in hits if hit.id not in taken):
            earlier, later = (_unbroken(hit, ids, free) for ids in sides.get(hit.id, ([], [])))
            chunks = [*earlier[::-1], hit, *later]
            widened[hit.id], notes[hit.id] = _joined(hit, chunks)
            for each in chunks:
                taken.add(each.id)
                free.pop(each.id, None)
        scores = {id: ranking.scores[id] for id in widened}
        return _Widened(ranking, "widen", scores, Notes(lambda id: notes.get(id, {})), widened)

    def _sides(self, place: Mapping[str, Any]) -> list[list[str]]:
        """The ids before a chunk and those after it, nearest first."""
        steps = range(-1, -self.before - 1, -1), range(1, self.after + 1)
        return [[chunk_id(place["document"], place["index"] + s) for s in side] for side in steps]


class _Widened(Ranking):
    """A ranking whose documents are not the stored ones; nor are those of its successors."""

    def __init__(
        self,
        source: Ranking,
        name: str,
        scores: Mapping[str, float],
        evidence: Evidence | None,
        widened: Mapping[str, Document],
    ) -> None:
        super().__init__(source.request, scores, name=name, sources=[source], evidence=evidence)
        self._widened = widened

    def documents(self, count: int | None = None) -> list[Document]:
        return [self._widened.get(each.id, each) for each in super().documents(count)]

    def rescored(
        self, name: str, scores: Mapping[str, float], evidence: Evidence | None = None
    ) -> Ranking:
        return _Widened(self, name, scores, evidence, self._widened)


def _place(document: Document) -> dict[str, Any]:
    """Where `chunk` says that it was; nothing for any other document."""
    place = document.metadata.get("chunk")
    if isinstance(place, dict) and all(isinstance(place.get(k), t) for k, t in _PLACE.items()):
        return place
    return {}


def _unbroken(hit: Document, ids: list[str], free: Mapping[str, Document]) -> list[Document]:
    """The neighbours up to the first that is missing, or is left over from another version."""

    def belongs(id: str) -> bool:
        return id in free and _place(free[id]).get("version") == _place(hit)["version"]

    return [free[id] for id in takewhile(belongs, ids)]


def _joined(hit: Document, chunks: list[Document]) -> tuple[Document, dict[str, Any]]:
    """The hit with the original's text from the first chunk to the last, and its trace."""
    note: dict[str, Any] = {"chunks": [each.id for each in chunks]}
    if len(chunks) == 1:
        return hit, note
    first, text = _place(chunks[0]), chunks[0].text
    for each in chunks[1:]:
        shared = first["start"] + len(text) - _place(each)["start"]
        text += _place(each)["gap"] + each.text[max(shared, 0) :]
    span = {"start": first["start"], "end": first["start"] + len(text), "gap": first["gap"]}
    metadata = {**hit.metadata, "chunk": _place(hit) | span}
    wide = replace(hit, text=text, index_text=None, metadata=metadata)
    start = len(wide.content) - len(text) + _place(hit)["start"] - first["start"]
    return wide, {**note, "passage": [start, start + len(hit.text)]}
