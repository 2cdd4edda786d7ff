"""How a store searches its vectors."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class VectorIndex:
    kind: Literal["auto", "exact", "hnsw"] = "auto"
    quantization: Literal["auto", "scalar", "product", "binary"] | None = "auto"
