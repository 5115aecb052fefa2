from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from msgspec.structs import replace
from pytest import approx
from scipy import stats

from nerfconsole.comparison.comparison import compare
from nerfconsole.stats.paired import SignFlips, mcnemar
from tests.benchmarks.compare_rates import rates
from tests.comparison.sides import side
from tests.runner.running import panel_of, run


def test_the_paired_difference_of_the_reference():
    result = compare(side([1, 1, 0, 1, 0, 1, 1, 0]), side([1, 0, 0, 1, 0, 1, 0, 0]))
    assert (result.delta, result.se) == approx((-0.25, 0.164), abs=5e-4)
    assert (result.worse, result.better, result.p, result.verdict) == (2, 0, 0.25, "watch")
    assert [flip.item for flip in result.flipped] == ["q00001", "q00006"]


@pytest.mark.parametrize(
    ("worse", "better", "p"), [(163, 168, 0.629), (1241, 1042, 1.69e-05), (2981, 2325, 1.09e-19)]
)
def test_published_p_values(worse, better, p):
    same = [1] * (25_282 - worse - better)
    result = compare(
        side([1] * worse + [0] * better + same), side([0] * worse + [1] * better + same)
    )
    assert result.p == approx(p, rel=5e-3) and mcnemar(worse, better) == approx(result.p)


@given(st.lists(st.integers(-4, 4), min_size=2, max_size=9))
def test_sign_flips_agree_with_scipy(steps):
    differences = np.array(steps) / 4
    exact = stats.permutation_test(
        (differences,), np.sum, permutation_type="samples", alternative="less"
    )
    assert SignFlips(differences).p() == approx(exact.pvalue)


def test_one_probe_s_fall_shows_even_when_the_others_hide_it():
    before = [int(n % 4 == 0 or n % 8 < 4) for n in range(120)]
    after = [0 if n % 4 == 0 else int(n % 8 < 4 or n < 80) for n in range(120)]
    result = compare(side(before, probes=4), side(after, probes=4))
    assert result.p > 0.05 and result.verdict == "degraded" and "p0" in result.sentence


def test_tokens_alone_are_a_change():
    lengths = np.arange(100, 140)
    result = compare(side([1, 0] * 20, tokens=lengths), side([1, 0] * 20, tokens=lengths / 2))
    assert result.verdict == "changed" and result.tokens.change == approx(-0.5)


def test_errors_and_refusals_are_not_wrong_answers():
    result = compare(side([1] * 40), side([1] * 20 + [0] + [0] * 19))
    assert result.verdict == "degraded"
    failing = side([1] * 40)
    failing.outcome[20:] = [6, 4] * 10
    result = compare(side([1] * 40), failing)
    assert (result.n, result.verdict, len(result.ungraded)) == (20, "stable", 20)
    assert any("would change the finding" in notice for notice in result.notices)


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 1)), min_size=1), st.randoms())
def test_the_order_of_items_and_sides(pairs, random):
    def compared(order):
        ids = [f"q{n}" for n in order]
        return [side([pairs[n][letter] for n in order], ids=ids) for letter in (0, 1)]

    a, b = compared(range(len(pairs)))
    result, swapped = compare(a, b), compare(b, a)
    shuffled = compare(*compared(random.sample(range(len(pairs)), len(pairs))))
    assert (shuffled.p, shuffled.delta, shuffled.se) == approx((result.p, result.delta, result.se))
    assert (swapped.worse, swapped.delta) == approx((result.better, -result.delta))
    assert result.low <= result.delta <= result.high and 0 <= result.p <= 1


@pytest.mark.slow
def test_noisy_days_are_rarely_called_a_drop():
    assert rates(days=10, day_sd=0.04, drop=0, cases=150)["degraded"] <= 0.07
    assert rates(days=10, day_sd=0.01, drop=0.083, cases=50)["degraded"] >= 0.7


@pytest.mark.slow
def test_a_model_s_history_tells_a_noisy_day_from_a_change():
    assert rates(days=1, day_sd=0.04, history=30, cases=100)["changed"] <= 0.12
    assert rates(days=1, day_sd=0.01, history=30, token_change=-0.26, cases=60)["changed"] >= 0.7


@given(st.integers(0, 25), st.integers(0, 25), st.integers(1, 200), st.sampled_from([1, 3]))
@example(12, 4, 30, 1)
def test_no_alarm_comes_with_an_interval_that_holds_zero(worse, better, same, probes):
    a, b = ([x] * worse + [1 - x] * better + [1] * same for x in (1, 0))
    result = compare(side(a, probes=probes), side(b, probes=probes))
    if probes == 1:
        assert (result.verdict == "degraded") == (result.p <= 0.05)
    if result.verdict == "stable":
        assert result.low <= 0 <= result.high and result.delta >= -0.1
    elif result.verdict != "watch" and "%: " in result.sentence:
        assert result.high < 0 if result.verdict == "degraded" else result.low > 0


def test_a_count_of_zero_tokens_is_unknown():
    result = compare(side([1, 0] * 20, tokens=[100] * 40), side([1, 0] * 20, tokens=[0] * 40))
    assert (result.verdict, result.tokens) == ("stable", None)
    assert "Only one side counts its tokens, so they are not compared." in result.notices


def test_items_with_no_right_answer_stay_out_of_accuracy():
    a = replace(side([1, 0, 1, 1]), open_ended=frozenset({"q00002", "q00003"}))
    result = compare(a, side([1, 0, 0, 0]))
    assert (result.n, result.accuracy_a, result.delta) == (2, 0.5, 0)
    result = compare(replace(a, open_ended=frozenset(a.probes)), side([0] * 4))
    assert (result.verdict, "has a right answer" in result.sentence) == ("unreliable", True)


def run_on(store, model, *days):
    for day in days:
        run(store, model, panel_of(6), clock=lambda day=day: datetime(2026, 3, day, tzinfo=UTC))


def test_two_sides_with_no_readable_answer_get_no_verdict(store, server, nerf):
    server.respond = lambda _: "Lovely weather."
    run_on(store, server.model(), 1, 2)
    result = nerf("compare", "m@..2026-03-01", "m@2026-03-02..", "--check")
    assert (result.exit_code, "unreliable" in result.stdout) == (1, True)
    assert "no verdict on accuracy" in result.stdout and "a grader" in result.stdout


def test_no_run_is_compared_with_itself(store, server, nerf, ask):
    def sides(a, b):
        result = ask("compare", a, b)
        return [result[letter]["origin"]["run_ids"] for letter in "ab"], " ".join(result["notices"])

    run_on(store, server.model(), 1, 2, 3, 4)
    runs, notices = sides("m@..2026-03-02", "m")
    assert runs == [[1, 2], [3, 4]] and "Left out of m: 2 runs that both sides held" in notices
    assert sides("m@..2026-03-03", "m@2026-03-02..")[0] == [[1], [4]]
    assert "no run that the other side lacks" in nerf("compare", "m", "m").stderr
    run_on(store, server.model(system="Be terse."), 5)
    assert sides("m@..2026-03-02", "m")[0] == [[1, 2], [5]]
    assert sides("m@..2026-03-05", "m")[0] == [[1, 2, 3, 4], [5]]
