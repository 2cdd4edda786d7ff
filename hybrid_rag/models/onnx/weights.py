"""A safetensors file as memory-mapped arrays.

The safetensors package copies each tensor that it reads. Mapping the file lets the
vocabulary table, most of a multilingual model, stay on disk until a token needs its row.
"""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_DTYPES = {"F32": np.float32, "F16": np.float16, "BF16": np.uint16}
# Task models keep their encoder under one of these names; bare encoders under none.
_PREFIXES = ("bert.", "roberta.", "model.")


class Weights:
    def __init__(self, path: Path) -> None:
        file = np.asarray(np.memmap(path, np.uint8, "r"))
        body = 8 + int.from_bytes(file[:8].tobytes(), "little")
        self._tensors: dict[str, NDArray[np.generic]] = {}
        for name, entry in json.loads(file[8:body].tobytes()).items():
            if entry.get("dtype") in _DTYPES:
                start, end = entry["data_offsets"]
                data = file[body + start : body + end].view(_DTYPES[entry["dtype"]])
                short = name.partition(".")[2] if name.startswith(_PREFIXES) else name
                self._tensors[short] = data.reshape(entry["shape"])

    def __getitem__(self, name: str) -> Floats:
        return _as_floats(self._tensors[name])

    def get(self, name: str) -> Floats | None:
        return self[name] if name in self._tensors else None

    def rows(self, name: str, ids: NDArray[np.int64]) -> Floats:
        return _as_floats(self._tensors[name][ids])


def _as_floats(tensor: NDArray[np.generic]) -> Floats:
    if tensor.dtype == np.uint16:  # bfloat16, which numpy lacks, is the upper half of a float32
        return (tensor.astype(np.uint32) << 16).view(np.float32)
    return tensor.astype(np.float32)
