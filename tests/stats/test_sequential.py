"""The steps from repeated measures to evidence of a shift, each against its textbook value."""

import numpy as np
import pytest
from scipy import linalg, stats

from nerfconsole.stats.changepoint import RecursiveResiduals, split_fits
from nerfconsole.stats.day_effect import (
    ar1_mean_variance,
    between_group_variance,
    day_numbers,
    group_means,
)
from nerfconsole.stats.distances import bounded, distances
from nerfconsole.stats.observations import Levels, Observations, paired_shift, run_levels

HOUR = 3600


def observed(table):
    """From a row for each run and a column for each item."""
    run, item = np.indices(np.shape(table))
    return Observations.averaged(item.ravel(), run.ravel(), np.ravel(table).astype(float))


def levels_of(values, variance=1.0):
    column = np.array(values, float)[:, None]
    return Levels(column, np.full(column.shape, variance), np.ones(column.shape, bool))


def test_a_complete_tables_levels_are_its_run_means():
    table = np.random.default_rng(0).normal(size=(7, 12))
    means = table.mean(axis=1)
    assert run_levels(observed(table), 7, 0).level == pytest.approx(means - means[0])


def test_the_second_run_gives_mcnemars_statistic():
    levels = run_levels(observed([[1] * 9 + [0] * 5, [0] * 7 + [1] * 4 + [0] * 3]), 2, 0)
    assert levels.level[1] / np.sqrt(2 * levels.variance[1]) == pytest.approx((2 - 7) / 9**0.5)


def test_a_shift_between_two_runs_has_students_paired_interval():
    table = np.random.default_rng(1).normal(size=(2, 15))
    shift = paired_shift(observed(table), 1, 1, 2, day_variance=0, floor=0)
    expected = stats.ttest_rel(table[1], table[0]).confidence_interval()
    assert (shift.change - shift.margin, shift.change + shift.margin) == pytest.approx(expected)


def test_distances_are_from_each_items_first_values():
    moved = distances(observed([[0], [0.2], [0.4], [5], [0.1]]), bounded, 3)
    assert moved.value == pytest.approx([0.2, 0.3, 1, 0.5 / 3])


def test_recursive_residuals():
    levels, step = levels_of([1, 3, 2, 7]), np.arange(4)
    residuals = RecursiveResiduals(levels, step, group_means(levels, step), np.zeros((4, 1)))
    assert residuals.z[:, 0] == pytest.approx([0, 2 / 2**0.5, 0, 5 / (4 / 3) ** 0.5])


def test_the_best_split_is_the_two_sample_z():
    fits = split_fits(levels_of([0, 0, 0, 2, 2]).part((slice(None), 0)), 1)
    assert (fits.argmax(), fits.max()) == (3, pytest.approx(2 / (1 / 3 + 1 / 2) ** 0.5))


@pytest.mark.parametrize("days", [1, 2, 10])
def test_the_variance_of_an_ar1_mean(days):
    expected = linalg.toeplitz(0.7 ** np.arange(days)).mean()
    assert ar1_mean_variance(np.array(days), 0.7) == pytest.approx(expected)


def test_the_day_effect_is_recovered_and_a_step_does_not_enter_it():
    random, day = np.random.default_rng(2), np.arange(600)
    levels = levels_of(random.normal(0, 5**0.5, 600) + 100 * (day > 300))
    variance = between_group_variance(group_means(levels, day), np.array([0.5]))
    assert variance[-1, 0] == pytest.approx(4, rel=0.2)


def test_days_need_no_calendar():
    hours = [0, 1, 12, 24, 47.8, 66, 67]
    assert day_numbers([hour * HOUR for hour in hours]).tolist() == [0, 0, 0, 1, 2, 3, 3]
