"""Finds a model's files: in a folder, in the Hugging Face cache, or on the hub."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hybrid_rag.errors import ModelError

# These are fetched first: when the weights are there, so is everything that describes them.
_DESCRIPTIONS = (
    "config.json",
    "modules.json",
    "config_sentence_transformers.json",
    "sentence_bert_config.json",
    "tokenizer_config.json",
    "1_Pooling/config.json",
)
_WEIGHTS = ("tokenizer.json", "model.safetensors")
_OTHER_WEIGHTS = ("model-*.safetensors", "pytorch_model*.bin")


class ModelFiles:
    """`required` names the descriptions without which a cached copy counts as partial."""

    def __init__(self, name: str, required: Sequence[str]) -> None:
        self.name = name
        self._local = Path(name).is_dir()
        if self._local:
            self.folder = Path(name)
            return
        if name.startswith((".", "/", "~")) or name.count("/") > 1 or "\\" in name:
            raise ModelError(f"There is no model folder at {name}.")
        from huggingface_hub import try_to_load_from_cache

        try:
            # Each is a path, a mark that the model has no such file, or None when unknown.
            cached = [try_to_load_from_cache(name, file) for file in ("config.json", *required)]
        except ValueError as error:
            raise ModelError(f"{name!r} is neither a folder nor a model's name: {error}") from error
        if isinstance(cached[0], str) and None not in cached:
            self.folder = Path(cached[0]).parent
        else:
            self.folder = self._download(_DESCRIPTIONS)

    def read(self, file: str) -> Any:
        """A JSON file's content; {} if the model has no such file."""
        path = self.folder / file
        try:
            return json.loads(path.read_bytes()) if path.exists() else {}
        except ValueError as error:
            raise ModelError(f"{path} is damaged: {error}") from error

    def fetch_weights(self) -> bool:
        """Whether the model has safetensors and a tokenizer.json, which are then on disk."""
        # Weights of another kind were fetched by sentence-transformers, which will run them.
        other_kind = any(any(self.folder.glob(pattern)) for pattern in _OTHER_WEIGHTS)
        if not (self._local or other_kind or self._has_weights()):
            self.folder = self._download((*_DESCRIPTIONS, *_WEIGHTS))
        return self._has_weights()

    def _has_weights(self) -> bool:
        return all((self.folder / file).exists() for file in _WEIGHTS)

    def _download(self, files: Sequence[str]) -> Path:
        from huggingface_hub import snapshot_download

        try:
            return Path(snapshot_download(self.name, allow_patterns=list(files)))
        except Exception as error:
            raise download_error(self.name, error) from error


def download_error(name: str, error: Exception) -> ModelError:
    cause = str(error).strip().partition("\n")[0]
    return ModelError(
        f"The model {name} is not on this machine, and downloading it failed ({cause}). Check "
        f"the name. Without a network, run `hf download {name} --local-dir FOLDER` elsewhere, "
        "copy the folder here, and pass its path as the model's name."
    )


def full_name(name: str | Path, publisher: str) -> str:
    """A folder's absolute path, or a hub name, with sentence-transformers' short forms expanded."""
    path = Path(name).expanduser()
    if isinstance(name, Path) or path.is_dir():
        return str(path.absolute())
    return name if "/" in name else f"{publisher}/{name}"
