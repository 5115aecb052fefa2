"""Against the reference values of the methods' papers, and scipy's own implementations."""

import numpy as np
import pytest
from scipy import stats

from nerfconsole.comparison.pairs import Pairs, Values
from nerfconsole.stats.paired import (
    SignFlips,
    fisher,
    items_needed,
    largest_drop,
    mcnemar,
    paired_estimate,
)


@pytest.mark.parametrize(
    ("worse", "better", "p"), [(163, 168, 0.629), (1241, 1042, 1.69e-05), (2981, 2325, 1.09e-19)]
)
def test_mcnemars_exact_test(worse, better, p):
    assert mcnemar(worse, better) == pytest.approx(p, rel=5e-3, abs=0)


def test_the_paired_estimate_is_students():
    a, b = np.array([[1, 1, 0, 1, 0, 1, 1, 0], [1, 0, 0, 1, 0, 1, 0, 0]], float)
    estimate, expected = paired_estimate(b - a), stats.ttest_rel(b, a)
    assert estimate[:2] == pytest.approx((-0.25, 0.164), abs=5e-4)
    assert estimate.interval() == pytest.approx(tuple(expected.confidence_interval()))
    assert estimate.p_below_zero() == pytest.approx(expected.pvalue / 2)


def test_sign_flips_give_the_exact_permutation_test():
    differences = np.array([-0.75, -0.5, -0.5, 0.25, -1, 0.5, -0.25, -0.25, 0])
    expected = stats.permutation_test(
        (differences,), np.sum, permutation_type="samples", alternative="less"
    )
    assert SignFlips(differences).p() == pytest.approx(expected.pvalue)


def test_combinations_of_groups():
    p_values = [0.01, 0.2, 0.6]
    assert fisher(p_values) == pytest.approx(stats.combine_pvalues(p_values).pvalue)
    groups = [SignFlips(np.array([-1.0] * 4)), SignFlips(np.array([1.0, 1, -1, -1]))]
    assert largest_drop(groups) == pytest.approx(1 - (15 / 16) ** 2)


def test_millers_sample_size():
    assert items_needed(1 / 9, 0.03) == 969


def test_day_noise_is_the_variance_component_of_a_two_way_analysis():
    table = np.random.default_rng(0).normal(size=(6, 9)) + np.arange(6)[:, None]
    days, items = np.indices(table.shape)
    residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    between, within = 9 * table.mean(axis=1).var(ddof=1), (residuals**2).sum() / (5 * 8)
    values = Values(items.ravel(), days.ravel(), table.ravel())
    estimate = Pairs(values, values, 9, least_noise=0).estimate
    # Each side's mean is of 6 days, and its spread has 5 degrees of freedom.
    assert estimate.se**2 * 6 / 2 == pytest.approx((between - within) / 9, rel=0.1)
    assert estimate.freedom == pytest.approx(2 * 5)
