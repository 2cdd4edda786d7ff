"""Why a document did or did not come back."""

from typing import Any

from hybrid_rag.rankings import Ranking, Request
from hybrid_rag.stages import Stage
from hybrid_rag.stores.contract import Store


def explain(
    store: Store, chain: Stage[Request, Ranking], query: str, id: str, k: int, **options: Any
) -> Any:
    raise NotImplementedError
