"""Numba, as the kernels use it. Import this late: it is slow to load."""

from collections.abc import Callable
from typing import Any

import numba
from numpy.typing import NDArray

Array = NDArray[Any]


def compiled(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # nowhere to write the cache, as in a read-only container
        return numba.njit(nogil=True, error_model="numpy")(function)
