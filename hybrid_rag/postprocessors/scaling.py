"""Puts the scores of any stage on one scale, so that they can be blended with something else."""

from collections.abc import Mapping

LEAST_SPREAD = 0.2  # of the best score; min-max alone would make 3.01 and 3.00 into 1 and 0


def scaled(scores: Mapping[str, float]) -> dict[str, float]:
    """The best becomes 1, and the worst 0 unless all are close together."""
    low, high = min(scores.values(), default=0), max(scores.values(), default=0)
    spread = max(high - low, LEAST_SPREAD * abs(high)) or 1
    return {id: 1 - (high - score) / spread for id, score in scores.items()}
