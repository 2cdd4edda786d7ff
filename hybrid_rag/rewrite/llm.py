"""Searches for a query and for a language model's rewrites of it."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from hybrid_rag.arguments import number, strings, whole_number
from hybrid_rag.documents import Document
from hybrid_rag.errors import InputError
from hybrid_rag.postprocessors.scaling import scaled
from hybrid_rag.rankings import Evidence, Notes, Ranking, Request
from hybrid_rag.retrievers.nesting import Search, require_requests, require_search, searched
from hybrid_rag.rewrite.asking import asker, items_of, texts_of
from hybrid_rag.stages import MAX_QUERY_CHARACTERS, Stage

logger = logging.getLogger(__name__)


class Rewrite(Stage[Request, Ranking]):
    """Runs `search` on the query and on up to `count` rewrites of it, and fuses the rankings.

    `model` is a LangChain model or runnable, a LlamaIndex LLM, or a function. A model is sent
    `prompt`, and a function the bare query unless a `prompt` is given. Several rewrites come as
    lines or a list. score(d) = its min-max score for the query + `weight` * the mean of those for
    the rewrites. If the model fails, the query's own order stands, and the trace names the error.
    """

    QUERIES: ClassVar[str] = (
        "Write {count} search queries that would find documents answering the question below, "
        "each in other words than the question, one to a line, with nothing else. Keep its "
        "language, and keep names, codes and numbers exactly as they are.\n\nQuestion: {query}"
    )
    ANSWER: ClassVar[str] = (  # HyDE: Gao, Ma, Lin and Callan, 2022
        "Write one short paragraph, as a reference document would, that answers the question "
        "below. Keep its language, and write nothing else.\n\nQuestion: {query}"
    )

    def __init__(
        self,
        search: Search,
        model: Any,
        *,
        count: int = 1,
        prompt: str | None = None,
        weight: float = 0.5,
        concurrency: int = 1,
    ) -> None:
        require_search(search, "Rewrite")
        self._search, self._ask = search, asker(model)
        usual = "{query}" if self._ask is model else self.QUERIES
        [self.prompt] = strings([usual if prompt is None else prompt], "prompt")
        if "{query}" not in self.prompt:
            raise InputError("The prompt must hold {query}, where the query goes.")
        self.count = whole_number(count, "count", 1, 100)
        self.weight = number(weight, "weight", 0)
        self.concurrency = whole_number(concurrency, "concurrency", 1)

    def rewrites(self, query: str) -> list[str]:
        """The model's rewrites of a query. Unlike a search, this lets its errors through."""
        answer = self._ask(
            self.prompt.replace("{count}", str(self.count)).replace("{query}", query)
        )
        texts = texts_of(answer)
        if len(texts) == 1 and (self.count > 1 or self.prompt == self.QUERIES):
            texts = items_of(texts[0])
        cleaned = (text.strip()[:MAX_QUERY_CHARACTERS] for text in texts)
        fresh = dict.fromkeys(text for text in cleaned if text and text != query.strip())
        return list(fresh)[: self.count]

    def run(self, batch: Sequence[Request]) -> list[Ranking]:
        require_requests(batch, "Rewrite")
        answers = self._answers([request.query for request in batch])
        others = [
            replace(request, query=text, terms=None, vectors={})
            for request, (texts, _) in zip(batch, answers, strict=True)
            for text in texts
        ]
        found = searched(self._search, [*batch, *others], "Rewrite")
        rest = iter(found[len(batch) :])
        rewrites = (
            _Rewrites({text: next(rest) for text in texts}, error) for texts, error in answers
        )
        return list(map(self._fused, found[: len(batch)], rewrites))

    def _answers(self, queries: list[str]) -> list[tuple[list[str], str | None]]:
        if self.concurrency == 1:
            return [self._attempt(query) for query in queries]
        with ThreadPoolExecutor(self.concurrency) as pool:
            calls = [pool.submit(copy_context().run, self._attempt, query) for query in queries]
            return [call.result() for call in calls]

    def _attempt(self, query: str) -> tuple[list[str], str | None]:
        try:
            return self.rewrites(query) if query.strip() else [], None
        except Exception as error:
            kind = type(error).__name__  # not its message, which may show a key
            logger.warning("Rewriting failed with %s; Rewrite.rewrites(query) shows why.", kind)
            return [], kind

    def _fused(self, own: Ranking, rewrites: "_Rewrites") -> Ranking:
        scores = scaled(own.scores)
        for ranking in rewrites.rankings.values():
            for id, score in scaled(ranking.scores).items():
                scores[id] = scores.get(id, 0.0) + self.weight / len(rewrites.rankings) * score
        rewrites.exact = own.evidence.exact
        for id in rewrites.exact & scores.keys():
            scores[id] += 1 + self.weight
        for step in own.lineage:
            _keep_notes_to_its_own(step)
        return own.rescored("rewrite", scores, rewrites)

    def __repr__(self) -> str:
        return f"Rewrite({self._search!r}, count={self.count}, weight={self.weight})"


@dataclass
class _Rewrites(Evidence):
    """They stay out of the lineage, where a code that the model made up would count as exact."""

    rankings: Mapping[str, Ranking]
    error: str | None
    exact: frozenset[str] = frozenset()

    def documents(self, ids: Sequence[str]) -> dict[str, Document]:
        wanted = dict.fromkeys(ids, 0.0)
        parts = (each.rescored("wanted", wanted).documents() for each in self.rankings.values())
        return {document.id: document for part in parts for document in part}

    def explain(self, ids: Sequence[str]) -> dict[str, dict[str, Any]]:
        error = {"error": self.error} if self.error else {}
        return {
            id: {"ranks": {text: r.ranks.get(id) for text, r in self.rankings.items()}, **error}
            for id in ids
        }


def _keep_notes_to_its_own(step: Ranking) -> None:
    """The trace will ask it about hits that only a rewrite found, which it never saw."""
    if isinstance(notes := step.evidence, Notes):
        step.evidence = replace(notes, note=lambda id: notes.note(id) if id in step.scores else {})
