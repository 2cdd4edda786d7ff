"""Reads a model's configs and gives it to the runtime that computes it faithfully."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

from hybrid_rag.errors import ModelError
from hybrid_rag.models.hub import ModelFiles
from hybrid_rag.models.onnx.architecture import Head
from hybrid_rag.models.onnx.runtime import OnnxRuntime, architecture_of
from hybrid_rag.models.onnx.weights import Floats
from hybrid_rag.models.sentence_transformers import TorchRuntime
from hybrid_rag.threads import Lock

_POOLINGS: dict[str, Head] = {
    "cls": "cls",
    "cls_token": "cls",
    "mean": "mean",
    "mean_tokens": "mean",
}
_loading = Lock()


class Runtime(Protocol):
    name: str
    max_length: int

    def count_tokens(self, text: str) -> int: ...
    def embed(self, texts: Sequence[str], prompt: str) -> Floats: ...
    def classify(self, pairs: Sequence[tuple[str, str]]) -> Floats: ...


def load_embedder(files: ModelFiles, device: str, prompted: bool, remote_code: bool) -> Runtime:
    modules = [module["type"].rpartition(".")[2] for module in files.read("modules.json")]
    pooling = files.read("1_Pooling/config.json")
    understood = modules in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])
    understood &= pooling.get("include_prompt", True) or not prompted
    understood &= not files.read("config_sentence_transformers.json").get("truncate_dim")
    head = _pooling(pooling) if understood else None
    return _load(files, "SentenceTransformer", head, "Normalize" in modules, device, remote_code)


def load_cross_encoder(files: ModelFiles, device: str, remote_code: bool) -> Runtime:
    [task, *_] = files.read("config.json").get("architectures") or ["model"]
    settings, modules = files.read("config_sentence_transformers.json"), files.read("modules.json")
    classifier = task.endswith("ForSequenceClassification")
    if not (
        classifier or task.endswith("CausalLM") or settings.get("model_type") == "CrossEncoder"
    ):
        # sentence-transformers would give it a head of random weights.
        raise ModelError(f"{files.name} is a {task}, not a cross-encoder, so it cannot rerank.")
    understood = classifier and len(modules) <= 1 and not settings.get("default_prompt_name")
    return _load(
        files, "CrossEncoder", "logits" if understood else None, False, device, remote_code
    )


def _pooling(config: dict[str, Any]) -> Head | None:
    prefix = "pooling_mode_"
    flags = [
        key.removeprefix(prefix) for key, on in config.items() if key.startswith(prefix) and on
    ]
    modes = config.get("pooling_mode") or flags
    return _POOLINGS.get(modes if isinstance(modes, str) else "+".join(modes))


def _plain_transformer(config: dict[str, Any]) -> bool:
    """Whether sentence_bert_config.json asks for nothing but a length."""
    neutral = {"max_seq_length", "transformer_task", "modality_config", "module_output_name"}
    return not any(value for key, value in config.items() if key not in neutral)


def _max_length(files: ModelFiles) -> int:
    config = files.read("config.json")
    positions = config.get("max_position_embeddings", 512)
    if "roberta" in config["model_type"]:
        positions -= config["pad_token_id"] + 1
    stated = files.read("sentence_bert_config.json").get("max_seq_length")
    stated = stated or files.read("tokenizer_config.json").get("model_max_length")
    return int(min(stated or positions, positions))


def _load(
    files: ModelFiles, kind: str, head: Head | None, normalize: bool, device: str, remote_code: bool
) -> Runtime:
    config = files.read("config.json")
    with _loading:
        if (
            head is not None
            and device == "cpu"
            and architecture_of(config)
            and _plain_transformer(files.read("sentence_bert_config.json"))
            and files.fetch_weights()
        ):
            changed = (files.folder / "model.safetensors").stat().st_mtime_ns
            return _shared_onnx(files.folder, changed, head, _max_length(files), normalize)
        return TorchRuntime(kind, files.name, config.get("model_type"), device, remote_code)


@lru_cache(maxsize=4)
def _shared_onnx(folder: Path, changed: int, head: Head, length: int, normalize: bool) -> Runtime:
    """One copy of a model for all the indexes in a process, until its weights change."""
    config = ModelFiles(str(folder), ()).read("config.json")
    try:
        return OnnxRuntime(folder, config, head, length, normalize)
    except Exception as error:  # tokenizers and safetensors raise nothing more specific
        raise ModelError(f"The model in {folder} is damaged or incomplete: {error!r}") from error
