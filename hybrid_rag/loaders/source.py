"""One file to read, and what a reader gives back."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hybrid_rag.display.faults import ENCODING_ADVICE, null_bytes
from hybrid_rag.documents import Document
from hybrid_rag.loaders.problems import LoadError, LoadWarning, NotDocumentsError

# A record's place in its file, and a function that makes its document or raises InputError.
# Readers give these, so that one bad record does not end the file.
Entry = tuple[str, Callable[[], Document] | LoadError | LoadWarning]

OPENERS: dict[str, Callable[..., IO[bytes]]] = {
    ".gz": gzip.open,  # type: ignore[dict-item]
    ".xz": lzma.open,
    ".bz2": bz2.open,
}
READ_ERRORS = (OSError, EOFError, lzma.LZMAError, zlib.error)


def plain_name(path: Path) -> Path:
    """The file's name without a compression suffix."""
    return Path(path.stem if path.suffix.lower() in OPENERS else path.name)


@dataclass(frozen=True)
class Source:
    path: Path
    encoding: str = "utf-8"
    text_fields: tuple[str, ...] = ()
    id_field: str | None = None

    def open(self) -> IO[bytes]:
        opener = OPENERS.get(self.path.suffix.lower())
        return opener(self.path) if opener else self.path.open("rb")

    def text(self) -> str:
        """The whole file, without a byte-order mark, and with every line ending in \\n."""
        with self.open() as file:
            data = file.read()
        try:
            text = data.decode(self.encoding)
        except LookupError:
            raise LoadError(f"unknown encoding {self.encoding!r}. {ENCODING_ADVICE}") from None
        except UnicodeError as error:
            line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise LoadError(f"line {line} is not {self.encoding}. {ENCODING_ADVICE}") from None
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise LoadError(null_bytes(line, self.encoding))
        return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    def export(self) -> str:
        """The text of a file of records. A blank one is more likely a failed export."""
        if not (text := self.text()).strip():
            raise NotDocumentsError("the file is empty.")
        return text
