"""The ready-made chains behind `HybridIndex.search`."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hybrid_rag.arguments import number
from hybrid_rag.documents import plain
from hybrid_rag.errors import InputError
from hybrid_rag.fusion.auto import Auto
from hybrid_rag.fusion.linear import Linear
from hybrid_rag.fusion.rrf import RRF
from hybrid_rag.postprocessors.rerank import DEFAULT_BLEND, Rerank
from hybrid_rag.rankings import Ranking, Request
from hybrid_rag.retrievers.bm25 import BM25
from hybrid_rag.retrievers.dense import Dense
from hybrid_rag.stages import Gather, Stage

MODES = ("hybrid", "bm25", "dense")
FUSIONS: dict[str, Any] = {"auto": Auto, "rrf": RRF, "linear": Linear}


class Pipelines:
    """`defaults` is stored JSON: a "fusion" as its rule and arguments, and a "rerank_blend"."""

    def __init__(self, bm25: BM25, dense: Dense, defaults: Mapping[str, Any]) -> None:
        self._bm25, self._dense, self.defaults = bm25, dense, dict(defaults)
        self._both = Gather(bm25=bm25, dense=dense)
        arguments = dict(defaults.get("fusion", {}))
        self._fusion = FUSIONS[arguments.pop("rule", "auto")](**arguments)
        self._rerankers = Rerankers(defaults.get("rerank_blend", DEFAULT_BLEND))

    def changed(self, bm25: BM25, fusion: Any, rerank_blend: float | None) -> "Pipelines":
        defaults = dict(self.defaults)
        if fusion is not None:
            stage = self._fusion_stage(fusion)
            rules = {kind: rule for rule, kind in FUSIONS.items()}
            if type(stage) not in rules:
                raise InputError(f"Only Auto, RRF and Linear can be stored, not {stage!r}.")
            stage.run([dict.fromkeys(self._both.legs, Ranking(Request(""), {}))])  # checks weights
            defaults["fusion"] = {"rule": rules[type(stage)], **plain(asdict(stage), "fusion")}
        if rerank_blend is not None:
            defaults["rerank_blend"] = number(rerank_blend, "rerank_blend", 0, 1)
        return Pipelines(bm25, self._dense, defaults)

    def build(
        self, mode: str, fusion: Any, rerank: Any, *, has_vector: bool
    ) -> Stage[Request, Ranking]:
        if mode not in MODES:
            raise InputError(f"mode must be 'hybrid', 'bm25' or 'dense', not {mode!r}.")
        fusion = self._fusion if fusion is None else self._fusion_stage(fusion)
        chain: Stage[Request, Ranking] = self._dense if mode == "dense" else self._bm25
        if mode == "hybrid" and (has_vector or self._dense.vectorizer is not None):
            chain = self._both >> fusion
        return self._rerankers.after(chain, rerank)

    def _fusion_stage(self, fusion: Any) -> Any:
        if isinstance(fusion, str) and fusion in FUSIONS:
            return FUSIONS[fusion]()
        if not isinstance(fusion, Stage):
            raise InputError(f"fusion must be 'auto', 'rrf', 'linear' or a stage, not {fusion!r}.")
        return fusion


class Rerankers:
    """What `rerank=` means. A model that it names stays loaded."""

    def __init__(self, blend: float = DEFAULT_BLEND) -> None:
        self._blend = blend
        self._named: dict[str | Path | None, Rerank] = {}

    def after(self, chain: Stage[Request, Ranking], rerank: Any) -> Stage[Request, Ranking]:
        if rerank is False or rerank is None:
            return chain
        if rerank is True or isinstance(rerank, str | Path):
            name = None if rerank is True else rerank
            rerank = self._named.setdefault(name, Rerank(name, blend=self._blend))
        return chain >> (rerank if isinstance(rerank, Stage) else Rerank(rerank, blend=self._blend))
