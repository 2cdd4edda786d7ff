"""How a store searches its vectors."""

from dataclasses import dataclass
from typing import Literal

from hybrid_rag.arguments import number
from hybrid_rag.errors import InputError

KINDS = ("auto", "exact", "hnsw")
QUANTIZATIONS = (None, "scalar", "product", "binary")


@dataclass(frozen=True)
class VectorIndex:
    """`kind` is "exact" for a scan, or "hnsw" for a graph. "auto" scans a small corpus, and gives
    a large one a graph over vectors of a byte a dimension.

    With `quantization`, candidates are found on compressed vectors and rescored on the real ones.
    Each build measures how widely a search must look to find `recall` of the true ten nearest.
    """

    kind: Literal["auto", "exact", "hnsw"] = "auto"
    quantization: Literal["scalar", "product", "binary"] | None = None
    recall: float = 0.99

    def __post_init__(self) -> None:
        for name, known in (("kind", KINDS), ("quantization", QUANTIZATIONS)):
            if (value := getattr(self, name)) not in known:
                raise InputError(f"VectorIndex's {name} is one of {known}, not {value!r}.")
        object.__setattr__(self, "recall", number(self.recall, "recall", 0, 1))

    @property
    def always_built(self) -> bool:
        """Whether even a small corpus gets a graph or quantization."""
        return self.kind == "hnsw" or self.quantization is not None

    @property
    def compression(self) -> str | None:
        return self.quantization or ("scalar" if self.kind == "auto" else None)
