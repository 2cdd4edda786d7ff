"""The fastest of sentence-transformers' own settings that is as accurate as our runtime must be.

Its ONNX back end is tried where `sentence-transformers[onnx]` is installed.
"""

import logging
import time
import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
import sentence_transformers as peer
import torch

from hybrid_rag.files import cache_folder
from hybrid_rag.models.onnx.compiler import MAX_LOGIT_ERROR, int8_saturates

HAS_BF16 = torch.cpu._is_avx512_bf16_supported()


def load(kind, name, setting):
    """`kind` is "SentenceTransformer" or "CrossEncoder"."""
    make = partial(getattr(peer, kind), device="cpu")
    if not setting.startswith("onnx"):
        return make(name, model_kwargs={"dtype": setting})
    folder = cache_folder() / "benchmark-exports" / name.replace("/", "--")
    file = f"onnx/{setting.replace('onnx', 'model').replace(' ', '_')}.onnx"
    if not (folder / "onnx/model.onnx").exists():
        make(name, backend="onnx").save_pretrained(str(folder))
    if not (folder / file).exists():
        model = make(str(folder), backend="onnx", model_kwargs={"file_name": "onnx/model.onnx"})
        if setting == "onnx O3":
            peer.export_optimized_onnx_model(model, "O3", str(folder))
        else:
            cpu = "avx2" if int8_saturates() else "avx512_vnni"
            peer.export_dynamic_quantized_onnx_model(model, cpu, str(folder), file_suffix="int8")
    return make(str(folder), backend="onnx", model_kwargs={"file_name": file})


def run(model, inputs, batch_size):
    if isinstance(model, peer.CrossEncoder):
        return model.predict(inputs, batch_size=batch_size, activation_fn=lambda x: x)
    return model.encode(inputs, batch_size=batch_size, normalize_embeddings=True)


def is_accurate(found, expected):
    if found.ndim == 1:
        return np.std(found - expected) <= 2 * MAX_LOGIT_ERROR * max(np.std(expected), 4)
    return (found * expected).sum(axis=1).mean() >= 0.998


def fastest(kind, name, inputs, batch_sizes):
    """The setting and the batch size that do best on these inputs."""
    settings = ["float32", *["bfloat16"] * HAS_BF16]
    settings += ["onnx", "onnx O3", "onnx int8"] * bool(find_spec("optimum"))
    logging.disable(logging.WARNING)
    seconds, expected = {}, None
    for setting in settings:
        try:
            with warnings.catch_warnings(action="ignore"):
                model = load(kind, name, setting)
        except (KeyError, NotImplementedError, ValueError) as error:
            print(f"{name} has no {setting} form: {str(error)[:100]}")
            continue
        found = run(model, inputs, 1)
        expected = found if expected is None else expected
        for size in batch_sizes if is_accurate(found, expected) else ():
            started = time.perf_counter()
            run(model, inputs, size)
            seconds[setting, size] = time.perf_counter() - started
    return min(seconds, key=seconds.get)
