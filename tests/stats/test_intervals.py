"""Against published values, and scipy's own implementations."""

import math

import pytest
from scipy import stats

from nerfconsole.stats.intervals import paired_change, t_quantile, wilson
from nerfconsole.stats.paired import mean_range


@pytest.mark.parametrize(
    ("degrees", "tabled"), [(1, 12.706), (2, 4.303), (10, 2.228), (120, 1.980)]
)
def test_students_t_is_as_in_the_tables(degrees, tabled):
    assert t_quantile(degrees) == pytest.approx(tabled, abs=5e-4)


@pytest.mark.parametrize(("right", "count"), [(81, 263), (15, 148), (0, 20), (29, 29)])
def test_wilsons_interval(right, count):
    expected = stats.binomtest(right, count).proportion_ci(method="wilson")
    assert wilson(right / count, count)[1:] == pytest.approx(tuple(expected), abs=1e-4)


def test_the_interval_of_a_mean_on_students_sleep_data():
    gains = [1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4]
    assert mean_range(gains) == pytest.approx((1.58, 0.7001, 2.4599), abs=1e-4)
    assert mean_range([3.0]) == (3.0, -math.inf, math.inf)


def test_agresti_and_mins_interval_adds_half_a_count_to_each_entry():
    better, worse, pairs = 7.5, 2.5, 22
    half = 1.96 * math.sqrt(better + worse - (better - worse) ** 2 / pairs) / pairs
    expected = (0.25, 5 / pairs - half, 5 / pairs + half)
    assert paired_change([1] * 7 + [-1] * 2 + [0] * 11) == pytest.approx(expected)
