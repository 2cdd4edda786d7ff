"""Runs a model on sentence-transformers: any architecture, and GPUs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hybrid_rag.errors import MissingDependencyError, ModelError
from hybrid_rag.models.onnx.weights import Floats
from hybrid_rag.threads import Lock


class TorchRuntime:
    name = "sentence-transformers"

    def __init__(
        self, kind: str, name: str, architecture: str | None, device: str, remote_code: bool
    ) -> None:
        try:
            import sentence_transformers
        except ModuleNotFoundError as error:
            if error.name != "sentence_transformers":
                raise  # Installed but broken: our advice would mislead.
            raise MissingDependencyError(
                f"{name} ({architecture or 'unknown'} architecture) on {device} runs on "
                "sentence-transformers. Run: pip install sentence-transformers"
            ) from error
        load = getattr(sentence_transformers, kind)
        options: dict[str, Any] = {"device": device, "trust_remote_code": remote_code}
        if device == "cpu":
            options["model_kwargs"] = {"dtype": "float32"}  # most CPUs only emulate bf16
        try:
            try:
                self._model = load(name, local_files_only=True, **options)
            except (OSError, ValueError):
                self._model = load(name, **options)
        except Exception as error:
            raise ModelError(f"Could not load {name} on {device}: {error}") from error
        self.max_length = int(min(self._model.max_seq_length or 512, 1 << 20))
        # Padding wastes a CPU; a GPU needs large batches.
        self._options = {"batch_size": 4 if device == "cpu" else 64, "show_progress_bar": False}
        self._lock = Lock()  # the tokenizer changes its own settings on each call

    def count_tokens(self, text: str) -> int:
        tokenizer = self._model.tokenizer
        with self._lock:
            if callable(tokenizer):
                return len(tokenizer(text, verbose=False)["input_ids"])
            return len(tokenizer.encode(text))

    def embed(self, texts: Sequence[str], prompt: str) -> Floats:
        with self._lock:
            vectors = self._model.encode(list(texts), prompt=prompt, **self._options)
        return np.asarray(vectors, np.float32)

    def classify(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        with self._lock:
            logits = self._model.predict(list(pairs), activation_fn=lambda x: x, **self._options)
        return np.asarray(logits, np.float32).reshape(len(pairs), -1)
