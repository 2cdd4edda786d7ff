"""Runs an encoder on ONNX Runtime, a sequence at a time and so with no padding."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hybrid_rag.models.onnx.architecture import Architecture, Head
from hybrid_rag.models.onnx.bert import Bert
from hybrid_rag.models.onnx.modernbert import ModernBert
from hybrid_rag.models.onnx.weights import Floats, Weights
from hybrid_rag.models.tokenizer import Tokenizer
from hybrid_rag.threads import map_on_cores


def architecture_of(config: Mapping[str, Any]) -> type[Architecture] | None:
    # Calibration needs the fp32 layers in one protobuf message, which holds 2 GB.
    too_large = config.get("hidden_size", 0) ** 2 * config.get("num_hidden_layers", 0) > 3e7
    if too_large or "auto_map" in config or "quantization_config" in config:
        return None
    return next((family for family in (Bert, ModernBert) if family.understands(config)), None)


class OnnxRuntime:
    name = "onnxruntime"

    def __init__(
        self, folder: Path, config: Mapping[str, Any], head: Head, max_length: int, normalize: bool
    ) -> None:
        from hybrid_rag.models.onnx.compiler import load_graph
        from hybrid_rag.models.onnx.sessions import Sessions

        family, file = architecture_of(config), (folder / "model.safetensors").resolve()
        assert family is not None
        self.max_length = max_length
        self._normalize = normalize
        self._model = family(config, Weights(file), head)
        self._tokenizer = Tokenizer(folder / "tokenizer.json", max_length)
        identity = str(file), file.stat().st_size, file.stat().st_mtime_ns
        self._sessions = Sessions(load_graph(self._model, self._tokenizer, identity))

    def count_tokens(self, text: str) -> int:
        return self._tokenizer.count(text)

    def embed(self, texts: Sequence[str], prompt: str) -> Floats:
        return self._run([prompt + text for text in texts])

    def classify(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        return self._run(pairs)

    def _run(self, inputs: Sequence[str | tuple[str, str]]) -> Floats:
        run = self._sessions.run_alone if len(inputs) == 1 else self._sessions.run

        def output(text: str | tuple[str, str]) -> Floats:
            row: Floats = run(self._model.feed(self._tokenizer(text))).ravel()
            return row / np.sqrt(row @ row) if self._normalize else row

        return np.array(map_on_cores(output, inputs))
