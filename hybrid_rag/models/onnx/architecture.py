"""What the runtime needs to know of a family of encoders."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

from hybrid_rag.models.onnx.graph import Graph, Role
from hybrid_rag.models.onnx.weights import Weights
from hybrid_rag.models.tokenizer import Tokens

# What a graph returns: a pooled vector, or a classifier's logits.
Head = Literal["cls", "mean", "logits"]


@dataclass
class Architecture(ABC):
    """One unpadded sequence in, one row out. The vocabulary table stays outside the graph."""

    config: Mapping[str, Any]
    weights: Weights
    head: Head

    @staticmethod
    @abstractmethod
    def understands(config: Mapping[str, Any]) -> bool:
        """Whether `build` computes exactly the model that this config describes."""

    @abstractmethod
    def build(self, graph: Graph) -> str:
        """Add the model to the graph, and return the name of its output."""

    @abstractmethod
    def feed(self, tokens: Tokens) -> dict[str, NDArray[Any]]:
        """The graph's inputs for one sequence."""

    def linear(self, graph: Graph, x: str, name: str, role: Role) -> str:
        weight, bias = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        return graph.linear(x, weight, bias, role)
