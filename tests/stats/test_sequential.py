"""The steps from repeated measures to evidence of a shift, each against its textbook value."""

import numpy as np
import pytest
from scipy import linalg, stats

from nerfconsole.stats.changepoint import (
    RecursiveResiduals,
    binary_segmentation,
    rank_split,
    resampled_log_p,
    split_fits,
)
from nerfconsole.stats.day_effect import (
    ar1_mean_variance,
    between_group_variance,
    day_numbers,
    group_means,
)
from nerfconsole.stats.distances import centred_distance, in_tail, least_distance, mean_distance
from nerfconsole.stats.hours import hour_effect
from nerfconsole.stats.observations import (
    Levels,
    Observations,
    mantel_haenszel,
    paired_shift,
    run_levels,
)
from nerfconsole.stats.spikes import sharpest_spike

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
    moved = mean_distance(observed([[0], [0.2], [0.4], [5], [0.1]]), 1)
    assert moved.value == pytest.approx([0.2, 0.3, 1, 0.5 / 3])


def test_recursive_residuals():
    levels, step = levels_of([1, 3, 2, 7]), np.arange(4)
    residuals = RecursiveResiduals(
        levels, step, group_means(levels, step), np.zeros((4, 1)), cap=3, full_step=4
    )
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


def test_a_shift_is_about_this_panel_so_items_that_move_unevenly_add_no_error():
    table = np.random.default_rng(3).normal(size=(10, 6))
    table[6:, 0] += 50
    squares = sum(((part - part.mean(axis=0)) ** 2).sum() for part in (table[:6], table[6:]))
    se = np.sqrt(squares / 48 * (1 / 6 + 1 / 4) / 6)
    shift = paired_shift(observed(table), 6, 6, 10, day_variance=0, floor=0)
    assert shift[:2] == pytest.approx(
        (table[6:].mean() - table[:6].mean(), stats.t.ppf(0.975, 48) * se)
    )


def test_only_an_item_that_was_steady_can_flip():
    table = [[1, 1], [1, 0], [1, 1], [0, 0], [1, 1]]
    assert least_distance(observed(table), None).value.tolist() == [0, 0, 1, 0, 1, 0, 0, 0]


def test_one_wild_value_does_not_move_the_other_items():
    table = np.zeros((4, 12))
    table[3] = [9] + [0.5] * 11
    moved = centred_distance(observed(table), 1)
    assert moved.value[moved.run == 3] == pytest.approx([1] + [0.09] * 11, abs=0.01)


def test_the_tail_begins_where_four_in_a_hundred_usual_values_lie():
    table = np.random.default_rng(4).normal(size=(4, 20_000))
    scores = in_tail(observed(table), None, -1).value
    assert (scores > 0.4 / 1.4).mean() == pytest.approx(0.04, abs=0.004)


def test_resampling_gives_the_normal_tail_and_the_chance_of_repeating_a_rare_run():
    normal = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    assert resampled_log_p(normal, 1.0, 16) == pytest.approx(stats.norm.logsf(4), abs=0.15)
    rare = np.array([0.0] * 19 + [6.0])
    assert resampled_log_p(rare, 6.0, 3) == pytest.approx(3 * np.log(1 / 20), abs=0.01)
    assert resampled_log_p(rare, 6.1, 3) == -np.inf


def test_binary_segmentation_finds_each_step_that_matters():
    values = np.repeat([0.0, 5, 5.5, -3], 8) + np.random.default_rng(5).normal(0, 0.1, 32)
    assert binary_segmentation(values, 0.01, least=1) == [8, 24]


def test_mantel_and_haenszels_test_on_the_penicillin_rabbits():
    cured_late, late = np.array([0, 0, 2, 6, 5.0]), np.array([5, 6, 6, 6, 5.0])
    cured_now, now = np.array([0, 3, 6, 5, 2.0]), np.array([6, 6, 6, 6, 2.0])
    difference, variance = mantel_haenszel(cured_late, late, cured_now, now)
    assert difference**2 / variance == pytest.approx(5.657, abs=1e-3)  # Mantel (1963)


def test_a_spike_has_the_binomial_tail_of_its_window():
    counts = np.array([516] * 5 + [431, 470, 499, 560, 602, 90, 1999])
    spike = sharpest_spike(counts, 128)
    assert spike == (pytest.approx(12 * stats.binom.sf(3, 9, 1 / 233)), 516, 5)
    assert sharpest_spike(np.repeat([256, 320, 384, 448, 512], [9, 14, 30, 12, 7]), 128) is None


def test_an_hours_effect_is_a_paired_difference_over_days():
    table = np.random.default_rng(6).normal(size=(9, 2)) + np.arange(9)[:, None] * 10
    levels = levels_of(table.ravel(), 0.0).part((slice(None), 0))
    morning = hour_effect(levels, np.repeat(np.arange(9), 2), np.tile([6.0, 18.0], 9))
    expected = stats.ttest_rel(table[:, 0], table[:, 1]).statistic
    assert abs(morning.change) / morning.se == pytest.approx(abs(expected))


def test_a_rank_split_has_the_exact_chance_of_a_perfect_parting():
    split, p = rank_split(np.array([3.0, 1, 4, 2, 9, 6, 8, 7]), least=4)
    assert (split, p) == (4, pytest.approx(2 / 70, abs=0.008))
