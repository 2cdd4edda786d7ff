"""Calls a language model of any framework, and reads its answer."""

import re
from collections.abc import Callable, Iterable, Mapping
from inspect import iscoroutinefunction
from typing import Any

from hybrid_rag.errors import InputTypeError, ModelError

_THOUGHTS = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_BULLET = re.compile(r"^(?:[-*•]\s+|[(（]?\d{1,2}(?:[.)．](?![!-~])|[、）])\s*)")  # not 3.5 mm


def asker(model: Any) -> Callable[[str], Any]:
    """LangChain's `invoke`, LlamaIndex's `complete`, or else the function itself."""
    methods = (getattr(model, name, None) for name in ("invoke", "complete"))
    ask: Callable[[str], Any] | None = next(filter(callable, (*methods, model)), None)
    if iscoroutinefunction(ask):
        raise InputTypeError("Rewrite needs a plain function, not an async one, even for asearch.")
    if ask is None:
        raise InputTypeError(
            "Rewrite needs a function, a LangChain model or a LlamaIndex LLM, "
            f"not a {type(model).__name__}."
        )
    return ask


def texts_of(answer: Any) -> list[str]:
    """The text of a string, a message or a completion; or of each in a list."""
    if isinstance(text := getattr(answer, "text", answer), str):
        return [_THOUGHTS.sub("", str(text))]
    if answer is None:
        return []
    if isinstance(answer, Iterable) and not isinstance(answer, Mapping | bytes):
        return [text for item in answer for text in texts_of(item)]
    raise ModelError(f"A rewrite must be text or a list of texts, not a {type(answer).__name__}.")


def items_of(text: str) -> list[str]:
    """The lines of a list, less its bullets, code fences and a line that introduces it."""
    lines = (line.strip() for line in text.splitlines())
    items = (line for line in lines if not (line.endswith((":", "：")) or line.startswith("```")))
    return [_BULLET.sub("", item) for item in items]
