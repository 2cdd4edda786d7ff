"""BERT (Devlin et al., 2019), and RoBERTa and XLM-R, which number positions differently."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.models.onnx.architecture import Architecture
from hybrid_rag.models.onnx.graph import Graph
from hybrid_rag.models.tokenizer import Tokens


class Bert(Architecture):
    @staticmethod
    def understands(config: Mapping[str, Any]) -> bool:
        return (
            config.get("model_type") in ("bert", "roberta", "xlm-roberta")
            and config.get("hidden_act", "gelu") == "gelu"
            and config.get("position_embedding_type", "absolute") == "absolute"
            and not config.get("is_decoder")
        )

    def feed(self, tokens: Tokens) -> dict[str, NDArray[Any]]:
        positions, types = np.arange(len(tokens.ids)), tokens.types
        if self.config["model_type"] != "bert":
            positions, types = positions + self.config["pad_token_id"] + 1, types * 0
        rows = self.weights.rows
        x = rows("embeddings.word_embeddings.weight", tokens.ids)
        x += rows("embeddings.position_embeddings.weight", positions)
        x += rows("embeddings.token_type_embeddings.weight", types)
        return {"x": x[None]}

    def build(self, graph: Graph) -> str:
        x = self._norm(graph, graph.input("x", np.float32, 3), "embeddings")
        layers = self.config["num_hidden_layers"]
        for i in range(layers):
            first_only = i == layers - 1 and self.head != "mean"
            x = self._layer(graph, x, f"encoder.layer.{i}", first_only)
        if self.head == "mean":
            return graph.op("ReduceMean", x, axes=[1])
        if self.head == "cls":
            return x
        hidden, output = (
            ("pooler.dense", "classifier")
            if self.config["model_type"] == "bert"
            else ("classifier.dense", "classifier.out_proj")
        )
        x = graph.op("Tanh", self.linear(graph, x, hidden, "head"))
        return self.linear(graph, x, output, "head")

    def _layer(self, graph: Graph, x: str, name: str, first_only: bool) -> str:
        parts = [f"{name}.attention.self.{part}" for part in ("query", "key", "value")]
        weight = np.concatenate([self.weights[f"{part}.weight"] for part in parts])
        bias = np.concatenate([self.weights[f"{part}.bias"] for part in parts])
        q, k, v = graph.ops("Split", 3, graph.linear(x, weight, bias, "qkv"), axis=2)
        if first_only:
            x, q = graph.first_token(x), graph.first_token(q)
        y = graph.op("MultiHeadAttention", q, k, v, num_heads=self.config["num_attention_heads"])
        y = self.linear(graph, y, f"{name}.attention.output.dense", "attention")
        x = self._norm(graph, graph.op("Add", x, y), f"{name}.attention.output")
        y = graph.op("Gelu", self.linear(graph, x, f"{name}.intermediate.dense", "up"))
        y = self.linear(graph, y, f"{name}.output.dense", "down")
        return self._norm(graph, graph.op("Add", x, y), f"{name}.output")

    def _norm(self, graph: Graph, x: str, name: str) -> str:
        scale, shift = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        epsilon = self.config.get("layer_norm_eps", 1e-12)
        return graph.op("LayerNormalization", x, scale, shift, epsilon=epsilon)
