"""The LaTeX in a bibliography's fields, as plain text."""

import re

from hybrid_rag.loaders.problems import LoadError

_SPECIAL = re.compile(r"[\\{}$~`]|--|''")
_DOLLAR = re.compile(r"(?<!\\)\$")
_MATH = re.compile(r"(?<!\\)\$[^$]*\$")


def decode(text: str) -> str:
    """Accents become letters, and braces go. Subscripts join their word: Cu$_2$O is Cu2O."""
    if not _SPECIAL.search(text):
        return text
    from hybrid_rag.loaders.latex_parser import to_text

    # People write these bare, and LaTeX would take the rest of "50% of" as a comment.
    text = re.sub(r"(?<!\\)[%&#]", r"\\\g<0>", text)
    if len(_DOLLAR.findall(text)) % 2:
        text = _DOLLAR.sub(r"\\$", text)
    text = _MATH.sub(lambda math: re.sub(r"(?<!\\)_", "{}", math[0]), text)
    text = re.sub(r"\\(?:href|url)\{([^{}]*)\}(\{?)", lambda m: m[1] + (m[2] and " {"), text)
    try:
        return to_text(text).replace("^∘", "°")
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        # How pylatexenc fails on a command that lacks its arguments.
        raise LoadError(f"the LaTeX in {text[:60]!r} cannot be read.") from error
