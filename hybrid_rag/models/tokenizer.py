"""A model's tokenizer.json, on tokenizers 0.x (which transformers pins) or 1.x."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Tokens(NamedTuple):
    ids: NDArray[np.int64]
    types: NDArray[np.int64]


class Tokenizer:
    def __init__(self, path: Path, max_length: int) -> None:
        import tokenizers

        library: Any = tokenizers
        tokenizer = library.Tokenizer.from_file(str(path))
        if hasattr(tokenizer, "compile"):
            tokenizer.padding, tokenizer.truncation = None, library.Truncation(max_length)
            self._encode = tokenizer.compile().encode
        else:
            tokenizer.no_padding()
            tokenizer.enable_truncation(max_length)
            self._encode = lambda text: (
                tokenizer.encode(text) if isinstance(text, str) else tokenizer.encode(*text)
            )

    def __call__(self, text: str | tuple[str, str]) -> Tokens:
        """A text or a pair, with the special tokens, cut to the model's length."""
        encoding = self._encode(text)
        return Tokens(np.array(encoding.ids, np.int64), np.array(encoding.type_ids, np.int64))

    def count(self, text: str) -> int:
        """How many tokens the model would read; never more than its length."""
        return len(self._encode(text))
