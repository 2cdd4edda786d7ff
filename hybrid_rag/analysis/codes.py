"""Terms that name a thing instead of describing it, so that a near miss is a miss."""

import re

_CODE = re.compile(r"\d|\w[_.]\w|[+#]$")
_SERIAL = re.compile(r"(?=.{5})(?:\D*\d){3}")


def is_code(term: str) -> bool:
    """A number or an identifier: 16, err_5021, torch.nn, c++."""
    return _CODE.search(term) is not None


def is_serial(term: str) -> bool:
    """A code that is long enough to name just one thing: c2065, 2026012345."""
    return _SERIAL.match(term) is not None
