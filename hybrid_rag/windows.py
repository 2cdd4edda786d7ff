"""Cuts a long text into overlapping windows that a model reads whole."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from hybrid_rag.documents import Document
from hybrid_rag.text import well_formed

Span = tuple[int, int]
TokenCounter = Callable[[str], int]

MAX_TOKENS = 512  # a text up to this long has one window, if the model reads that much
WINDOW_TOKENS = 256  # the windows of a longer text: a paragraph drowns in a larger one


def estimate_tokens(text: str) -> int:
    """For a model whose tokenizer is out of reach: four ASCII characters, or one other."""
    ascii_characters = len(text.encode("ascii", "ignore"))
    return ascii_characters // 4 + len(text) - ascii_characters


def windows(document: Document, count: TokenCounter, limit: int) -> dict[Span, str]:
    """Each window's place in `document.content`, and the text that the model reads for it.

    `count` gives a text's tokens, and a window has fewer than `limit`. Windows end at
    paragraphs or sentences where they can, and each repeats a title that is short enough.
    """
    content, limit = well_formed(document.content), min(limit, MAX_TOKENS)
    if len(content) < 16 * limit and count(content) < limit:
        return {(0, len(content)): content}
    from semantic_text_splitter import TextSplitter

    size = min(limit, WINDOW_TOKENS)
    heading = content[: len(document.title) + 1] if document.title else ""
    if count(heading) > size // 3:
        heading = ""

    @lru_cache(maxsize=64)
    def measure(text: str) -> int:
        # The splitter asks about whole paragraphs, however long: spare the tokenizer those.
        return len(text) if len(text) > 16 * limit else count(heading + text)

    overhead = count(heading)
    splitter = TextSplitter.from_callback(measure, size - 1, overhead + (size - overhead) // 5)
    found = {
        (len(heading) + start, len(heading) + start + len(text)): heading + text
        for start, text in _chunks(splitter, content[len(heading) :], 16 * limit)
    }
    return found or {(0, len(heading)): heading}


def _chunks(splitter: Any, text: str, block: int) -> Iterator[tuple[int, str]]:
    """A block at a time, since the splitter's time is quadratic in the length of a sentence."""
    start = 0
    while start < len(text):
        chunks, step = splitter.chunk_indices(text[start : start + block]), block
        if start + block < len(text) and chunks and chunks[-1][0]:
            step = chunks.pop()[0]  # the block's end may have cut it
        yield from ((start + offset, chunk) for offset, chunk in chunks)
        start += step


def model_windows(document: Document, model: object, beside: str = "") -> dict[Span, str]:
    """Windows that fit `beside` a query, by the model's `count_tokens` and `max_tokens` if any."""
    count = getattr(model, "count_tokens", estimate_tokens)
    limit = getattr(model, "max_tokens", MAX_TOKENS) if count is not estimate_tokens else MAX_TOKENS
    return windows(document, count, max(limit - count(beside), limit // 2) if beside else limit)
