"""One search for many queries, while each query keeps its own run, callbacks and error."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.documents import Document


class Batch:
    """The first query's run searches for all of them; the other runs collect their results."""

    def __init__(self, queries: Sequence[str]) -> None:
        self._queries = queries
        self._options: dict[str, Any] | None = None
        # By identity: a parsed query may equal a plain string that means something else.
        self._found: dict[int, list[list[Document]]] = {}

    def answer(
        self, search: Callable[..., list[list[Document]]], query: str, options: dict[str, Any]
    ) -> list[Document]:
        if self._options is None and len(self._queries) > 1:
            self._options = options
            with suppress(Exception):  # searched alone below, the faulty query raises it again
                for each, found in zip(self._queries, search(self._queries, options), strict=True):
                    self._found.setdefault(id(each), []).append(found)
        # A subclass may have rewritten the query or added a filter on the way here.
        if self._found.get(id(query)) and options == self._options:
            return self._found[id(query)].pop()
        return search([query], options)[0]
