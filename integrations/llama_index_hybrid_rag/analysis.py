"""The text options of LlamaIndex's `BM25Retriever`, as an analyzer."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import Stemmer

from hybrid_rag import Analyzer
from hybrid_rag.arguments import DEFAULT
from hybrid_rag.errors import InputError

TOKEN_PATTERN = r"(?u)\b\w\w+\b"  # LlamaIndex's default, which stands for our own way
CHINESE = ("zh", "chinese")  # every Analyzer cuts it, and stems the English in it

Language = str | Sequence[str] | None  # as in bm25s, a list is the stop words themselves


@dataclass(frozen=True)
class PatternAnalyzer:
    """The matches of a pattern in lower case, less stop words, stemmed. Its fields are JSON."""

    pattern: str
    language: str | None
    stopwords: list[str]

    def __call__(self, text: str) -> list[str]:
        stopped = set(self.stopwords)
        words = [word for word in re.findall(self.pattern, text.lower()) if word not in stopped]
        # A stemmer has state, so threads cannot share one.
        return Stemmer.Stemmer(self.language, 0).stemWords(words) if self.language else words


def analyzer_for(
    language: Language, stemmer: Any, skip_stemming: bool, token_pattern: str, texts: Iterable[str]
) -> Analyzer | PatternAnalyzer:
    named = isinstance(language, str)
    base = Analyzer(
        language=language if isinstance(language, str) and language not in CHINESE else "english",
        stopwords=DEFAULT if named else language,
    )
    stems = None if skip_stemming else base.language
    if stems and stemmer is not None:
        stems = _language_of(stemmer, stems, texts)
    if token_pattern == TOKEN_PATTERN:
        return Analyzer(language=stems, stopwords=base.stopwords)
    return PatternAnalyzer(token_pattern, stems, sorted(base.stopwords))


def _language_of(stemmer: Any, likely: str, texts: Iterable[str]) -> str:
    """A PyStemmer object does not tell its name, and an index stores only names."""
    words = list(set(islice((w for t in texts for w in re.findall(r"\w+", t.lower())), 20_000)))
    stems = stemmer.stemWords(words) if hasattr(stemmer, "stemWords") else None
    for name in (likely, *Stemmer.algorithms()):
        if Stemmer.Stemmer(name).stemWords(words) == stems:
            return str(name)
    raise InputError("stemmer must be one of PyStemmer's. Put any other in a tokenizer= function.")
