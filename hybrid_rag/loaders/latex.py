"""The LaTeX in a bibliography's fields, as plain text."""

import re
from functools import cache
from typing import Any

from hybrid_rag.loaders.problems import LoadError

_SPECIAL = re.compile(r"[\\{}$~`]|--|''")
_DOLLAR = re.compile(r"(?<!\\)\$")
_MATH = re.compile(r"(?<!\\)\$[^$]*\$")


def decode(text: str) -> str:
    """Accents become letters, and braces go. Subscripts join their word: Cu$_2$O is Cu2O."""
    if not _SPECIAL.search(text):
        return text
    # People write these bare, and LaTeX would take the rest of "50% of" as a comment.
    text = re.sub(r"(?<!\\)[%&#]", r"\\\g<0>", text)
    if len(_DOLLAR.findall(text)) % 2:
        text = _DOLLAR.sub(r"\\$", text)
    text = _MATH.sub(lambda math: re.sub(r"(?<!\\)_", "{}", math[0]), text)
    text = re.sub(r"\\(?:href|url)\{([^{}]*)\}(\{?)", lambda m: m[1] + (m[2] and " {"), text)
    try:
        return str(_converter().latex_to_text(text)).replace("^∘", "°")
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        # How pylatexenc fails on a command that lacks its arguments.
        raise LoadError(f"the LaTeX in {text[:60]!r} cannot be read.") from error


@cache
def _converter() -> Any:
    from pylatexenc import latex2text

    # It drops commands that it does not know, and would drop the text of these with them.
    names = ("texttt", "textsf", "mbox", "textmd", "textup")
    kept = [latex2text.MacroTextSpec(name, discard=False) for name in names]
    words = {"LaTeX": "LaTeX", "TeX": "TeX", "BibTeX": "BibTeX", "textless": "<"}
    words |= {"textgreater": ">", "textunderscore": "_", "textbar": "|"}
    spelled = [latex2text.MacroTextSpec(name, word) for name, word in words.items()]
    context = latex2text.get_default_latex_context_db()
    context.add_context_category("bibliography", macros=kept + spelled, prepend=True)
    return latex2text.LatexNodes2Text(latex_context=context)
