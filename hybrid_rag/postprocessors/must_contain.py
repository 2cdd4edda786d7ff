"""Holds hits to the codes that the query names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import regex

from hybrid_rag.analysis.citations import citations
from hybrid_rag.analysis.codes import is_code
from hybrid_rag.analysis.folding import fold
from hybrid_rag.analysis.scripts import LETTER, RUN
from hybrid_rag.analysis.words import MAX_TERM
from hybrid_rag.rankings import Notes, Ranking
from hybrid_rag.stages import Stage, as_ranking

MAX_CODES = 64  # each costs a pass over every hit's text

_INCIDENTAL = regex.compile(r"\d\d?|\d+(?:st|nd|rd|th)|\p{L}(?:\.\p{L})+")  # top 5, 2nd, e.g.
_THOUSANDS = regex.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_NUMBER = regex.compile(r"[\d.]+")
_PIECE = regex.compile(r"\d+(?:\.\d+)*|[\p{L}\p{M}]+|[+#]+")


@dataclass(frozen=True, kw_only=True)
class MustContain(Stage[Ranking, Ranking]):
    """Orders hits by how many of the query's codes they hold, and drops those that hold none.

    Codes are identifiers and numbers of three digits or more. Case and separators are ignored,
    so `ERR_5021` is `err-5021`; but `404` is not `4040`, nor `X-200` `X-200Pro`. With
    `drop=False`, hits without any go last. A query without a code changes nothing.
    """

    drop: bool = True

    def run(self, batch: Sequence[Ranking]) -> list[Ranking]:
        return [self._hold(as_ranking(ranking, "MustContain")) for ranking in batch]

    def _hold(self, ranking: Ranking) -> Ranking:
        codes, scores = _codes(ranking.request.query), ranking.scores
        missing: dict[str, list[str]] = {}
        for document in ranking.documents() if codes else ():
            text = _plain(document.content).casefold()
            lacks = [code for code, pattern in codes.items() if not pattern.search(text)]
            if len(lacks) < len(codes) or not self.drop:
                missing[document.id] = lacks
        if codes:
            fewest = min(map(len, missing.values()), default=0)
            step = 1 + max(scores.values(), default=0) - min(scores.values(), default=0)
            scores = {id: scores[id] - step * (len(m) - fewest) for id, m in missing.items()}

        def note(id: str) -> dict[str, Any]:
            return {"codes": list(codes), "missing": missing.get(id, list(codes))}

        return ranking.rescored("must_contain", scores, Notes(note, ranking.evidence.exact))


def _plain(text: str) -> str:
    """With each number in bare digits: 1,000 and 第一千条 both have 1000."""
    text = _THOUSANDS.sub("", fold(text))
    return " ".join([text, *citations(text)])


def _codes(query: str) -> dict[str, Any]:
    """Each code as it was typed, with the pattern that finds it in a text in lower case."""
    words = (word.removesuffix("'s") for _, _, word, _ in RUN.findall(_plain(query)))
    codes = {
        word.casefold(): word
        for word in words
        if len(word) <= MAX_TERM and is_code(word) and not _INCIDENTAL.fullmatch(word.casefold())
    }
    return {word: _pattern(code) for code, word in list(codes.items())[:MAX_CODES]}


def _pattern(code: str) -> Any:
    if _NUMBER.fullmatch(code):  # it may touch a letter: E404, 512GB
        return regex.compile(rf"(?<!\d\.?){regex.escape(code)}(?!\d)")
    pieces = r"(?:[-.' ]|_*)".join(map(regex.escape, _PIECE.findall(code)))
    end = "" if code[-1] in "+#" else f"(?!{LETTER})"
    return regex.compile(f"(?<!{LETTER}){pieces}{end}", regex.V1)
