"""A small builder of ONNX graphs, whose linear layers come in several precisions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.models.onnx.weights import Floats

# Where a linear layer sits: around attention, in the MLP, or in a classifier.
Role = Literal["qkv", "attention", "up", "down", "head"]
Operand = str | NDArray[Any] | None

_BLOCK = 128
_MICROSOFT = {
    "DynamicQuantizeMatMul",
    "Gelu",
    "MatMulNBits",
    "MultiHeadAttention",
    "QuickGelu",
    "RotaryEmbedding",
}


@dataclass(frozen=True)
class Precision:
    """How linear layers are quantized. Classifier heads always stay in fp32."""

    weights: Literal["int8", "int7", "uint8", "fp32"]
    blockwise: tuple[Role, ...] = ()  # slower and closer: one scale per 128 values
    fp32: tuple[Role, ...] = ()


class Graph:
    """`peaks` holds, for each linear layer in order, the largest input seen on each channel."""

    def __init__(self, precision: Precision, peaks: Sequence[Floats] = ()) -> None:
        self._precision = precision
        self._peaks = peaks
        self._nodes: list[tuple[str, list[str], list[str], dict[str, Any]]] = []
        self._constants: dict[str, NDArray[Any]] = {}
        self._inputs: dict[str, tuple[type, int]] = {}
        self.linear_inputs: list[str] = []

    def input(self, name: str, dtype: type, rank: int) -> str:
        self._inputs[name] = dtype, rank
        return name

    def op(self, kind: str, *inputs: Operand, **attributes: Any) -> str:
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, count: int, *inputs: Operand, **attributes: Any) -> list[str]:
        outputs = [f"{kind}_{len(self._nodes)}_{i}" for i in range(count)]
        self._nodes.append((kind, [self._name(value) for value in inputs], outputs, attributes))
        return outputs

    def _name(self, value: Operand) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        name = f"constant_{len(self._constants)}"
        self._constants[name] = np.ascontiguousarray(value)
        return name

    def first_token(self, x: str) -> str:
        return self.op("Gather", x, np.array([0]), axis=1)

    def linear(self, x: str, weight: Floats, bias: Floats | None, role: Role) -> str:
        """x @ weight.T + bias."""
        self.linear_inputs.append(x)
        if self._precision.weights == "fp32" or role in ("head", *self._precision.fp32):
            return self._add(self.op("MatMul", x, weight.T), bias)
        if role != "attention":
            x, weight = self._smooth(x, weight)
        if role in self._precision.blockwise and weight.shape[1] % _BLOCK == 0:
            return self._blockwise(x, weight, bias)
        if role != "down":
            return self._quantized(x, weight, bias)
        # A few tokens are hundreds of times larger here than the rest. The runtime has one
        # scale for all tokens, so bring each to the same range first.
        peak = self.op("ReduceMax", self.op("Abs", x), axes=[-1])
        peak = self._add(peak, np.array([1e-12], np.float32))
        y = self._quantized(self.op("Div", x, peak), weight, None)
        return self._add(self.op("Mul", y, peak), bias)

    def _add(self, x: str, bias: Floats | None) -> str:
        return x if bias is None else self.op("Add", x, bias)

    def _smooth(self, x: str, weight: Floats) -> tuple[str, Floats]:
        """Share each outlying channel's range with the weights (SmoothQuant, alpha 0.5)."""
        inputs, weights = self._peaks[len(self.linear_inputs) - 1], np.abs(weight).max(axis=0)
        factor = np.sqrt(np.maximum(inputs, 1e-4) / np.maximum(weights, 1e-4))
        return self.op("Mul", x, 1 / factor), weight * factor

    def _quantized(self, x: str, weight: Floats, bias: Floats | None) -> str:
        levels, scale = _round(weight, 63 if self._precision.weights == "int7" else 127)
        if self._precision.weights == "uint8":
            values, zero = (levels + 128).astype(np.uint8), np.full(len(scale), 128, np.uint8)
            return self.op("DynamicQuantizeMatMul", x, values.T, scale, zero, bias)
        return self.op("DynamicQuantizeMatMul", x, levels.astype(np.int8).T, scale, None, bias)

    def _blockwise(self, x: str, weight: Floats, bias: Floats | None) -> str:
        outputs, inputs = weight.shape
        levels, scale = _round(weight.reshape(outputs, -1, _BLOCK), 127)
        operands = x, (levels + 128).astype(np.uint8), scale, None, None, bias
        return self.op(
            "MatMulNBits",
            *operands,
            K=inputs,
            N=outputs,
            bits=8,
            block_size=_BLOCK,
            accuracy_level=4,
        )

    def serialize(self, outputs: Sequence[str]) -> bytes:
        from onnx import helper, numpy_helper

        def declare(name: str, dtype: type, rank: int) -> Any:
            kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            return helper.make_tensor_value_info(name, kind, [None] * rank)

        nodes = [
            helper.make_node(kind, ins, outs, domain="com.microsoft" * (kind in _MICROSOFT), **rest)
            for kind, ins, outs, rest in self._nodes
        ]
        graph = helper.make_graph(
            nodes,
            "encoder",
            [declare(name, *form) for name, form in self._inputs.items()],
            [declare(name, np.float32, 3) for name in outputs],
            [numpy_helper.from_array(value, name) for name, value in self._constants.items()],
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        return bytes(model.SerializeToString())


def _round(weight: Floats, limit: int) -> tuple[Floats, Floats]:
    """Whole numbers within ±limit, and the scale of each run along the last axis."""
    scale = np.maximum(np.abs(weight).max(axis=-1), 1e-12) / limit
    return np.rint(weight / scale[..., None]), scale
