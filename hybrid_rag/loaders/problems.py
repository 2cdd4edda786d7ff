"""What can go wrong while reading, and who hears of it."""

import warnings
from collections.abc import Callable

from hybrid_rag.errors import InputError


class LoadError(InputError):
    """A file or a record cannot be read. The message gives the file and the place."""


class NotDocumentsError(LoadError):
    """A file is well formed and holds something else. In a folder, it is only a warning."""


class LoadWarning(UserWarning):
    """Something was passed over or changed on purpose."""


Report = Callable[[LoadError | LoadWarning], None]


def strict(problem: LoadError | LoadWarning) -> None:
    """The default report: raise an error, and issue a warning."""
    if isinstance(problem, LoadError):
        raise problem from None
    warnings.warn(problem, stacklevel=2)
