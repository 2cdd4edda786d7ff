"""pylatexenc, set up for bibliographies. It is slow to import, and most fields do without it."""

import re
from typing import Any

from pylatexenc import latex2text, latexwalker

_PLAIN = re.compile(r"\w(?: *[^\s\\{}\[\]$%&#~`'!?-])*")  # nothing that LaTeX gives a meaning

# It drops commands that it does not know, and would drop the text of these with them.
_KEPT = ("texttt", "textsf", "mbox", "textmd", "textup")
_SPELLED = {"LaTeX": "LaTeX", "TeX": "TeX", "BibTeX": "BibTeX", "textless": "<"}
_SPELLED |= {"textgreater": ">", "textunderscore": "_", "textbar": "|"}

_SYNTAX = latexwalker.get_default_latex_context_db()
_MEANINGS = latex2text.get_default_latex_context_db()
_MEANINGS.add_context_category(
    "bibliography",
    macros=[
        *(latex2text.MacroTextSpec(name, discard=False) for name in _KEPT),
        *(latex2text.MacroTextSpec(name, word) for name, word in _SPELLED.items()),
    ],
    prepend=True,
)
CONVERTER = latex2text.LatexNodes2Text(latex_context=_MEANINGS)


class _Walker(latexwalker.LatexWalker):  # type: ignore[misc]
    """Takes a run of plain words as one token, where pylatexenc makes one of each character."""

    def get_token(self, pos: int, *, environments: bool = True, **options: Any) -> Any:
        token = super().get_token(pos, environments=environments, **options)
        # Without `environments` it wants a command's argument, which in \'etude is one letter.
        if environments and token.tok == "char" and (run := _PLAIN.match(self.s, token.pos)):
            token.arg, token.len = run[0], len(run[0])
        return token


def to_text(latex: str) -> str:
    nodes, _, _ = _Walker(latex, _SYNTAX).get_latex_nodes()
    return str(CONVERTER.nodelist_to_text(nodes))
