"""How far a mean over queries can be trusted."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 10_000


@dataclass(frozen=True)
class Difference:
    """The mean of paired differences, its 95% interval, and a two-sided p-value."""

    mean: float
    interval: tuple[float, float]
    p: float
    wins: int
    losses: int

    @classmethod
    def between(cls, new: Collection[float], old: Collection[float]) -> "Difference":
        gains = (np.array(list(new)) - np.array(list(old))).round(12)
        wins, losses = int((gains > 0).sum()), int((gains < 0).sum())
        return cls(float(gains.mean()), interval(gains.tolist(), -1), _p_value(gains), wins, losses)


def interval(values: Collection[float], lowest: float = 0) -> tuple[float, float]:
    """Student's 95% interval for the mean of values that lie from `lowest` to 1."""
    from scipy.special import stdtrit

    sample, count = np.array(list(values)), len(values)
    mean = float(sample.mean())
    if np.ptp(sample) == 0:
        # Five hits in five prove no certainty: this share of all queries could still differ.
        unseen = 1 - 0.025 ** (1 / count)
        return mean - unseen * (mean - lowest), mean + unseen * (1 - mean)
    margin = float(stdtrit(count - 1, 0.975) * sample.std(ddof=1) / count**0.5)
    return max(mean - margin, float(lowest)), min(mean + margin, 1.0)


def _p_value(gains: NDArray[np.float64]) -> float:
    """Fisher's randomisation test: how often random signs give a sum this far from 0."""
    gains, random = gains[gains != 0], np.random.default_rng(0)
    observed, as_far = abs(gains.sum()) - 1e-9, 0
    for _ in range(RESAMPLES // 100):
        signs = random.integers(0, 2, (100, len(gains)), np.int8) * 2 - 1
        as_far += int((abs((signs * gains).sum(axis=1)) >= observed).sum())
    return (as_far + 1) / (RESAMPLES + 1)
