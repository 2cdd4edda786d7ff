"""Lets a server answer both legs of a whole batch at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hybrid_rag.rankings import Request
from hybrid_rag.retrievers.bm25 import BM25
from hybrid_rag.retrievers.dense import Dense
from hybrid_rag.stages import Stage


@dataclass(frozen=True)
class OneTrip(Stage[Request, Request]):
    """Goes before `Gather`, and changes no result. Without it, each leg makes its own trip."""

    bm25: BM25 = field(repr=False)
    dense: Dense = field(repr=False)

    def run(self, batch: Sequence[Request]) -> list[Request]:
        self.bm25.prepare(batch)
        self.dense.prepare(batch)
        return list(batch)
