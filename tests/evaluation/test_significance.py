import numpy as np
import pytest
from pytest import approx
from scipy import stats

from hybrid_rag.evaluation.significance import Difference, interval


@pytest.mark.parametrize("seed", range(3))
def test_the_interval_and_the_test_agree_with_scipy(seed):
    new, old = np.random.default_rng(seed).random((2, 12))
    difference = Difference.between(new, old)
    exact = stats.permutation_test((new - old,), np.mean, permutation_type="samples")
    assert difference.interval == approx(tuple(stats.ttest_rel(new, old).confidence_interval()))
    assert difference.p == approx(exact.pvalue, abs=0.02)
    assert (difference.wins, difference.losses) == ((new > old).sum(), (new < old).sum())


def test_a_few_equal_values_prove_little():
    assert interval([1.0] * 5) == approx(tuple(stats.binomtest(5, 5).proportion_ci()))
    assert Difference.between([1, 1, 1], [0, 0, 0]).p == approx(2 / 8, abs=0.02)
    assert Difference.between([0.5], [0.5]).p == 1
