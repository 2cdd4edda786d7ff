"""Finds the characters that a term came from, by asking the analyzer about parts of the text.

So marks fall on the original whatever was folded or stemmed, and with any analyzer.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import regex

Analyze = Callable[[str], Iterable[str]]
Span = tuple[int, int]

MOST_ATOMS = 12  # in one term or phrase
USUAL_ATOMS = 3  # X-200 has three, and X200 two
MINOR = 0.25  # a lone character with less than this share of the best term's weight is noise

# A word or a part of an identifier in a script with letter case, a number, or one character.
_ATOM = regex.compile(
    r"(?:\p{Lu}\p{M}*)+(?!\p{Ll}{2})\p{Ll}?(?![\p{Ll}\p{M}])|\p{Lu}?[\p{Ll}\p{M}\u00ad]+|\d+"
    r"|[[\p{L}\p{M}]--[\p{LC}\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=SA}]]+|\S\p{M}*",
    regex.V1,
)
_CLAUSE = regex.compile(r"[^，。；！？、]+[，。；！？、]*")
_HAN = regex.compile(r"\p{Han}")
_PARTICLES = "的了是在和与及或之吗呢"


def worth_marking(weights: Mapping[str, float]) -> dict[str, float]:
    """Every Chinese character is a term too, and marking each would hide the words."""
    passed_over = _PARTICLES + "".join(term for term in weights if len(term) > 1)
    least = MINOR * max(weights.values(), default=0)
    return {
        term: weight
        for term, weight in weights.items()
        if not _HAN.fullmatch(term) or (term not in passed_over and weight >= least)
    }


def marks(text: str, terms: Iterable[str], analyze: Analyze) -> list[Span]:
    """Where the terms stand, in order. Spans that touch are joined."""
    wanted, spans = set(terms), list[Span]()
    for clause in _CLAUSE.finditer(text) if wanted else ():
        if present := wanted.intersection(analyze(clause[0])):
            atoms = [atom.span() for atom in _ATOM.finditer(text, *clause.span())]
            spans += _shortest(text, atoms, present, analyze)
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            start, earlier_end = joined.pop()
            end = max(end, earlier_end)
        joined.append((start, end))
    return joined


def _shortest(
    text: str, atoms: Sequence[Span], terms: set[str], analyze: Analyze
) -> Iterator[Span]:
    """Each run of atoms that gives a term which no shorter run inside it gives."""
    inner: list[set[str]] = [set()] * (len(atoms) + 1)
    for length in range(1, min(len(atoms), MOST_ATOMS) + 1):
        inner = [inner[i] | inner[i + 1] for i in range(len(atoms) - length + 1)]
        for i, known in enumerate(inner):
            start, end = atoms[i][0], atoms[i + length - 1][1]
            if new := terms.intersection(analyze(text[start:end])) - known:
                known |= new
                yield start, end
        if length >= USUAL_ATOMS and terms <= set().union(*inner):
            return
