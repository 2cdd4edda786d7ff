"""Why a file's text cannot be read, in the same words for every reader."""

from json import JSONDecodeError

ENCODING_ADVICE = (
    "Name its encoding, such as gb18030, cp1252 or utf-16, with --encoding (encoding= in Python)."
)


def null_bytes(line: int, encoding: str) -> str:
    """UTF-16 without a byte-order mark may decode as UTF-8, and only these give it away."""
    fault = f"line {line} has null bytes: remove them, unless it is not {encoding}."
    return f"{fault} {ENCODING_ADVICE}"


def json_fault(error: Exception) -> str:
    """A code fence, a comment or a stray comma is plain to see in the text around the fault."""
    if not isinstance(error, JSONDecodeError):
        return str(error)
    if not (near := error.doc[max(error.pos - 15, 0) : error.pos + 15].strip()):
        return "it is empty, or ends too soon"
    line = f" on line {error.lineno}" if "\n" in error.doc.strip() else ""
    return f"{error.msg.removesuffix(' at')}{line} near {near!r}"
