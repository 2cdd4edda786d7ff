"""Documents that hold the very codes that a query names. No model's opinion outranks them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.analysis.codes import is_code, is_serial

Flags = NDArray[np.bool_]


def exact_matches(terms: Sequence[str], has: Flags) -> Flags:
    """Those with every serial code of the query, or with every term of a query that has a code.

    `has` says, in a row for each document, which of the terms it holds.
    """
    if not any(map(is_code, terms)):
        return np.zeros(len(has), np.bool_)
    serials = [i for i, term in enumerate(terms) if is_serial(term)]
    return np.asarray((has[:, serials] if serials else has).all(axis=1))


def squeezed(total: NDArray[np.float64], exact: Flags) -> NDArray[np.float64]:
    """Scores within (0, 1) in the order of `total`, but with the exact matches before the rest."""
    if exact.any():
        lead = total[~exact].max(initial=-np.inf) - total[exact].min()
        total = total + exact * (1 + max(0, lead))
    return np.asarray(0.5 + 0.5 * total / (1 + np.abs(total)))
