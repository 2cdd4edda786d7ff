"""ModernBERT (Warner et al., 2024): rotary positions, gated MLPs, mostly local attention."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.models.onnx.architecture import Architecture
from hybrid_rag.models.onnx.graph import Graph
from hybrid_rag.models.tokenizer import Tokens

_GLOBAL, _LOCAL = "full_attention", "sliding_attention"


def _thetas(config: Mapping[str, Any]) -> dict[str, float]:
    """Each kind of layer's rotary base, from a config of transformers 4 or 5."""
    if rope := config.get("rope_parameters"):
        return {kind: rope[kind]["rope_theta"] for kind in (_GLOBAL, _LOCAL)}
    return {_GLOBAL: config["global_rope_theta"], _LOCAL: config["local_rope_theta"]}


@lru_cache(maxsize=128)
def _rotations(length: int, size: int, theta: float) -> tuple[NDArray[Any], NDArray[Any]]:
    angles = np.outer(np.arange(length), theta ** (-np.arange(0, size, 2) / size))
    return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


@lru_cache(maxsize=64)
def _local_blocks(length: int, reach: int) -> dict[str, NDArray[Any]]:
    """Local attention as a batch of short blocks, so that its cost is linear in the length."""
    count = 1 if length <= 3 * reach else -(-length // (reach // 2))
    size = -(-length // count)
    width = min(length, size + 2 * reach)
    starts = np.arange(count)[:, None] * size
    queries = np.minimum(starts + np.arange(size), length - 1)
    keys = np.clip(starts - reach, 0, length - width) + np.arange(width)
    far = np.abs(queries[:, None, :, None] - keys[:, None, None, :]) > reach
    return {
        "queries": queries,
        "keys": keys,
        "mask": far * np.float32(-1e9),
        "length": np.array([length]),
    }


class ModernBert(Architecture):
    @staticmethod
    def understands(config: Mapping[str, Any]) -> bool:
        rope = config.get("rope_parameters") or {}
        plain_rope = (
            all(rope.get(kind, {}).get("rope_type") == "default" for kind in (_GLOBAL, _LOCAL))
            if rope
            else config.get("global_rope_theta") and config.get("local_rope_theta")
        )
        activations = {config.get(f"{part}_activation") for part in ("hidden", "classifier")}
        return bool(
            config.get("model_type") == "modernbert"
            and plain_rope
            and not config.get("rope_scaling")
            and activations <= {"gelu", "silu"}
        )

    def feed(self, tokens: Tokens) -> dict[str, NDArray[Any]]:
        length = len(tokens.ids)
        size = self.config["hidden_size"] // self.config["num_attention_heads"]
        feed = {"x": self.weights.rows("embeddings.tok_embeddings.weight", tokens.ids)[None]}
        for kind, theta in _thetas(self.config).items():
            feed[f"cos_{kind}"], feed[f"sin_{kind}"] = _rotations(length, size, theta)
        return feed | _local_blocks(length, self.config["local_attention"] // 2)

    def build(self, graph: Graph) -> str:
        for name, rank in (("queries", 2), ("keys", 2), ("length", 1)):
            graph.input(name, np.int64, rank)
        for name in (f"{part}_{kind}" for part in ("cos", "sin") for kind in (_GLOBAL, _LOCAL)):
            graph.input(name, np.float32, 2)
        graph.input("mask", np.float32, 4)
        pooling = self.config["classifier_pooling"] if self.head == "logits" else self.head
        layers = self.config["num_hidden_layers"]
        x = self._norm(graph, graph.input("x", np.float32, 3), "embeddings.norm")
        for i in range(layers):
            first_only = i == layers - 1 and pooling == "cls"
            y = self._norm(graph, x, f"layers.{i}.attn_norm") if i else x
            y = self._attention(graph, y, i, first_only)
            x = graph.op("Add", graph.first_token(x) if first_only else x, y)
            y = self._mlp(graph, self._norm(graph, x, f"layers.{i}.mlp_norm"), i)
            x = graph.op("Add", x, y)
        y = self._norm(graph, x, "final_norm")
        if pooling == "mean":
            y = graph.op("ReduceMean", y, axes=[1])
        if self.head != "logits":
            return y
        y = self._activate(graph, self.linear(graph, y, "head.dense", "head"), "classifier")
        return self.linear(graph, self._norm(graph, y, "head.norm"), "classifier", "head")

    def _attention(self, graph: Graph, x: str, layer: int, first_only: bool) -> str:
        name, heads = f"layers.{layer}.attn", self.config["num_attention_heads"]
        if kinds := self.config.get("layer_types"):
            kind = kinds[layer]
        else:
            kind = _LOCAL if layer % self.config["global_attn_every_n_layers"] else _GLOBAL
        q, k, v = graph.ops("Split", 3, self.linear(graph, x, f"{name}.Wqkv", "qkv"), axis=2)
        rotation = np.array([0]), f"cos_{kind}", f"sin_{kind}"
        q, k = (graph.op("RotaryEmbedding", part, *rotation, num_heads=heads) for part in (q, k))
        if first_only:
            q = graph.first_token(q)
            if kind == _LOCAL:
                bounds = np.array([[0], [self.config["local_attention"] // 2 + 1], [1]])
                k, v = (graph.op("Slice", part, *bounds) for part in (k, v))
        if first_only or kind == _GLOBAL:
            y = graph.op("MultiHeadAttention", q, k, v, num_heads=heads)
        else:
            q, k, v = (
                graph.op("Gather", graph.op("Squeeze", part, np.array([0])), blocks)
                for part, blocks in ((q, "queries"), (k, "keys"), (v, "keys"))
            )
            y = graph.op("MultiHeadAttention", q, k, v, None, None, "mask", num_heads=heads)
            y = graph.op("Reshape", y, np.array([1, -1, self.config["hidden_size"]]))
            y = graph.op("Slice", y, np.array([0]), "length", np.array([1]))
        return self.linear(graph, y, f"{name}.Wo", "attention")

    def _mlp(self, graph: Graph, x: str, layer: int) -> str:
        name = f"layers.{layer}.mlp"
        y, gate = graph.ops("Split", 2, self.linear(graph, x, f"{name}.Wi", "up"), axis=2)
        y = graph.op("Mul", self._activate(graph, y, "hidden"), gate)
        return self.linear(graph, y, f"{name}.Wo", "down")

    def _activate(self, graph: Graph, x: str, part: str) -> str:
        if self.config[f"{part}_activation"] == "gelu":
            return graph.op("Gelu", x)
        return graph.op("QuickGelu", x, alpha=1.0)  # x * sigmoid(x), which is SiLU

    def _norm(self, graph: Graph, x: str, name: str) -> str:
        scale, shift = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        return graph.op("LayerNormalization", x, scale, shift, epsilon=self.config["norm_eps"])
