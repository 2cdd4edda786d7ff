"""Python strings that are not valid Unicode: they can hold half of a surrogate pair."""


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def well_formed(text: str) -> str:
    """The text at the same length, with "?" for each surrogate, which native code refuses."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()
