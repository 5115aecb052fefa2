"""A slice of the verdict benchmark. Its bounds fail a rule that is clearly worse."""

import pytest
from scipy import stats

from tests.verdicts.cases import CASES, HOURS, coverage, first_finding, measure, moments
from tests.verdicts.follow_ups import followed_up
from tests.verdicts.world import simulate

SEEDS = range(60)
QUIET_YEARS, MOST_ALARMS = 200, 12


def test_the_bound_on_false_alarms_fails_a_rule_with_one_in_ten():
    assert stats.binom.cdf(MOST_ALARMS, QUIET_YEARS, 0.1) < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("case", ["null", "tails"])
def test_false_alarms_are_rare_in_a_year(case):
    share, _ = measure(CASES[case], range(QUIET_YEARS))
    assert round(share * QUIET_YEARS) <= MOST_ALARMS


@pytest.mark.slow
@pytest.mark.parametrize("case", ["easy", "off", "off3", "hourly", "four", "burst"])
def test_harder_worlds_raise_few_false_alarms(case):
    share, _ = measure(CASES[case], SEEDS)
    assert share <= 0.12


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    ["low", "medium", "swap", "drop15", "late8", "probe", "weak16", "weak25", "clipped", "stray"],
)
def test_changes_are_found_soon(case):
    _, delay = measure(CASES[case], SEEDS)
    assert delay <= CASES[case].most + 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", ["drop8", "late4", "slide", "picks", "logprobs", "prompt", "filter"]
)
def test_slow_and_quiet_changes_are_found(case):
    share, _ = measure(CASES[case], SEEDS)
    assert share >= 0.65


@pytest.mark.slow
def test_the_confirmed_interval_holds_the_truth():
    share, count = coverage(SEEDS)
    assert count > 40 and share >= 0.88


def test_a_busy_hour_is_found_within_a_week():
    for seed in range(5):
        history = simulate(HOURS["busy"].world, seed).history
        run, finding = first_finding(history, moments(history), every=4)
        assert run < 28 and "between 06:00 and 07:00 UTC" in finding.text


@pytest.mark.slow
def test_follow_ups_call_a_drop_sooner():
    """Without them, the median is ten days."""
    called = [followed_up(CASES["drop8"].world, seed)[0] for seed in SEEDS]
    assert sum(run is not None and 10 <= run < 16 for run in called) >= len(called) / 2
