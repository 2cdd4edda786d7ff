"""A parser's complaint, with the text that it is about."""

from json import JSONDecodeError


def json_fault(error: Exception) -> str:
    """A code fence, a comment or a stray comma is plain to see in the text around the fault."""
    if not isinstance(error, JSONDecodeError):
        return str(error)
    if not (near := error.doc[max(error.pos - 15, 0) : error.pos + 15].strip()):
        return "it is empty, or ends too soon"
    line = f" on line {error.lineno}" if "\n" in error.doc.strip() else ""
    return f"{error.msg.removesuffix(' at')}{line} near {near!r}"
