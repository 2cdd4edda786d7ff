"""Documents in another script than the query's. That they lack its words says nothing of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybrid_rag.analysis.scripts import main_script
from hybrid_rag.lexical.scoring import Scores
from hybrid_rag.retrievers.bm25 import TermEvidence

BEST = 20  # of each leg; the rest seldom reach the top, and are not worth reading


def lent(
    leg: TermEvidence,
    query: str,
    ids: Sequence[str],
    has: NDArray[np.bool_],
    shares: Scores,
    closeness: Scores,
) -> dict[int, float]:
    """By place, a keyword share for each close document that is written in another script.

    It is the best among the documents in the query's script that are less close. So no chance
    match in the query's language passes a closer document in another.
    `has` says, in a row for each id, which of the leg's terms it holds.
    """
    script = main_script(query)
    worded = has[:, [main_script(term) == script for term in leg.terms]].any(axis=1)
    if not (script and worded.any()):
        return {}

    def scripts(scores: Scores, wanted: Any) -> dict[int, str]:
        best = np.argsort(-scores, kind="stable")[:BEST]
        places = {ids[place]: place for place in best[wanted[best]].tolist()}
        found = leg.documents(list(places)) if places else {}
        return {places[id]: main_script(document.body) for id, document in found.items()}

    others = [i for i, own in scripts(closeness, ~worded).items() if own not in (script, "")]
    if not others:
        return {}
    lenders = [i for i, own in scripts(shares, worded).items() if own == script]
    offers = (shares[lenders] * (closeness[lenders] < closeness[others, None])).max(1, initial=0)
    return {i: offer for i, offer in zip(others, offers.tolist(), strict=True) if offer > shares[i]}
