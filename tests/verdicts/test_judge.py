"""The life of a verdict, on series in a real store."""

import re
from uuid import uuid4

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from nerfconsole.config import Config
from nerfconsole.errors import InputError
from nerfconsole.records import Model, Outcome
from nerfconsole.store.decisions import set_flag
from nerfconsole.store.series import get_series, record_rule, set_listed
from nerfconsole.verdicts.judge import accept
from nerfconsole.verdicts.signals import RULE
from nerfconsole.watch.status import model_status
from tests.verdicts.stored import DAY, MINUTE, Watched


@pytest.fixture
def watched(store):
    return Watched(store).run(10)


def test_stable_gives_its_date_and_what_could_be_hiding(watched):
    assert watched.states()[:3] == ["baseline", "baseline", "stable"]
    verdict = watched.judge()
    assert verdict.state == "stable" and "since 1 Mar 2026" in verdict.sentence
    assert 0.03 <= verdict.hidden_drop < 0.2


@pytest.mark.parametrize(
    ("behaviour", "state", "words"),
    [
        ({"skill": 0.6}, "degraded", "accuracy is down"),
        ({"skill": 1.7}, "improved", "accuracy is up"),
        ({"tokens": 0.4}, "changed", "fits lower reasoning effort"),
        ({"outcome": Outcome.REFUSED}, "changed", "a stricter safety filter"),
        ({"outcome": Outcome.OTHER_MODEL}, "changed", "routed to another model"),
    ],
)
def test_an_alarm_names_what_moved_and_since_when(watched, behaviour, state, words):
    verdict = watched.run(7, **behaviour).judge()
    assert (verdict.state, verdict.provisional, verdict.incident.start_run) == (state, False, 11)
    assert words in verdict.sentence and "Since 11 Mar 2026 (7 runs)" in verdict.sentence
    assert verdict.lead.confirmed and len(verdict.headline) <= 80


def test_one_run_however_bad_is_only_worth_watching(watched):
    assert watched.run(skill=0, tokens=0.01).judge().state == "watch"


def test_a_bad_day_run_many_times_is_provisional_and_then_withdrawn(watched):
    verdict = watched.run(skill=0.5).run(5, after=MINUTE, skill=0.5).judge()
    assert verdict.state == "degraded" and verdict.provisional and "Provisional" in verdict.sentence
    later = watched.run(3).verdicts()[-3:]
    assert later[-1].state == "stable"
    assert any(each.incident and each.incident.ended == "withdrawn" for each in later)


def test_the_next_day_bears_a_provisional_alarm_out(watched):
    verdict = watched.run(tokens=0.4).run(4, after=MINUTE, tokens=0.4).run(tokens=0.4).judge()
    assert (verdict.state, verdict.provisional) == ("changed", False)


def test_an_incident_ends_after_three_days_back(watched):
    verdicts = watched.run(5, tokens=0.4).run(4).verdicts()[-4:]
    assert [each.state for each in verdicts] == ["changed", "changed", "stable", "stable"]
    assert verdicts[2].incident.ended == "recovered"


def test_accepting_takes_the_new_level_and_leaves_the_history(watched, store):
    assert not accept(store, watched.series.id, watched.time)
    watched.run(5, tokens=0.4)
    assert accept(store, watched.series.id, watched.time)
    assert watched.judge().state == "stable" and watched.states()[-1] == "changed"
    assert watched.run(3, tokens=0.4).judge().state == "stable"
    assert watched.run(4).judge().state == "changed"


def test_a_failed_run_is_unreliable_and_ends_no_alarm(watched):
    assert watched.run(outcome=Outcome.ERROR).judge().state == "unreliable"
    assert watched.run().judge().state == "stable"
    assert watched.run(4, skill=0.4).run(outcome=Outcome.ERROR).judge().state == "degraded"


def test_latency_alone_is_never_an_alarm(store):
    watched = Watched(store).run(10, latency_ms=500).run(10, latency_ms=5000)
    assert set(watched.states()[13:]) == {"watch"}


def test_a_changed_cli_leads_the_sentence(store):
    watched = Watched(store).run(10, cli_version="1.0").run(4, cli_version="2.0", tokens=0.4)
    sentence = watched.judge().sentence
    assert sentence.startswith("The CLI version changed from 1.0 to 2.0") and "fits" not in sentence


def test_a_control_that_moved_too_leads_the_sentence(store):
    for seed, name in enumerate(("m", "control")):
        last = Watched(store, name, seed=seed).run(10).run(4, tokens=0.4)
        last.judge()
        set_listed(store, name, True)
    control = Model(name="control", provider="simulated", model_id="steady", control=True)
    store.write("UPDATE series SET imported = 1")
    found = model_status(store, Config({"control": control}), "m", now=last.time)
    assert found.verdict.sentence.startswith("The control model control moved") and not found.stale
    assert model_status(store, Config(), "m", now=last.time + 4 * DAY).stale


def test_a_saturated_panel_says_so_and_one_flip_is_no_alarm(store):
    watched = Watched(store, chance=1).run(20, noise=0)
    for _ in range(10):
        first, *rest = watched.samples(noise=0)
        watched.add([replace(first, outcome=Outcome.WRONG), *rest])
    verdict = watched.judge()
    assert verdict.state == "stable" and verdict.saturated and "calibrate" in verdict.sentence


def test_flagged_items_give_a_second_verdict(store):
    watched = Watched(store, chance=1).run(10)
    for _ in range(5):
        samples = watched.samples()
        watched.add([replace(s, outcome=Outcome.WRONG) for s in samples[:12]] + samples[12:])
    for sample in samples[:12]:
        set_flag(store, watched.series.id, sample.item, "")
    verdict = watched.judge()
    assert (verdict.state, verdict.unflagged.state) == ("degraded", "stable")


def test_a_series_keeps_the_rule_that_it_began_with(store, watched):
    watched.judge()
    assert get_series(store, watched.series.id).rule == msgspec.json.decode(
        msgspec.json.encode(RULE)
    )
    deaf = replace(RULE.limits["output_tokens"], least=5.0, steady_least=None)
    other = Watched(store, "other")
    rule = replace(RULE, limits={"output_tokens": deaf})
    record_rule(store, other.series.id, msgspec.to_builtins(rule))
    assert other.run(10).run(5, tokens=0.4).judge().state != "changed"

    newer = Watched(store, "newer").run()
    record_rule(store, newer.series.id, {"version": 99})
    with pytest.raises(InputError, match="newer nerfconsole"):
        newer.judge()


def test_judging_run_by_run_and_all_at_once_agree(store):
    stepwise, at_once = Watched(store, "a"), Watched(store, "b")
    story = (
        [{}] * 8
        + [{"tokens": 0.4, "skill": 0.6}] * 5
        + [{}] * 5
        + [{"after": MINUTE, "skill": 0.3}] * 4
    )
    for behaviour in [*story, {}, {}]:
        stepwise.run(**behaviour).judge()
        at_once.run(**behaviour)
    assert stepwise.verdicts() == at_once.verdicts()


@settings(max_examples=15)
@given(st.randoms(use_true_random=True), st.sampled_from([0, 0.5, 1]), st.floats(0, 0.15))
def test_item_names_missing_samples_and_constant_data(store, random, chance, missing):
    one, other = (Watched(store, uuid4().hex, chance=chance) for _ in range(2))
    names = random.sample(range(1000), 78)
    for _ in range(8):
        samples = list(enumerate(one.samples(noise=0)))
        kept = [(n, sample) for n, sample in samples if random.random() >= missing]
        one.add([sample for _, sample in kept])
        other.add([replace(sample, item=f"x{names[n]}") for n, sample in kept])
    assert one.states() == other.states()
    assert "nan" not in one.judge().sentence
    assert chance == 0.5 or set(one.states()) == {"baseline", "stable"}


@pytest.mark.parametrize(
    ("outcome", "cause"), [(Outcome.TRUNCATED, "token cap"), (Outcome.REFUSED, "were refused")]
)
def test_runs_with_nothing_graded_are_never_stable(store, outcome, cause):
    verdicts = Watched(store).run(5, outcome=outcome).verdicts()
    assert [each.state for each in verdicts] == ["baseline"] * 2 + ["unreliable"] * 3
    assert all(cause in each.sentence for each in verdicts)


def test_new_items_every_run_are_never_stable(store):
    series = Watched(store)
    for day in range(8):
        series.add([replace(one, item=f"{day}-{one.item}") for one in series.samples()])
    assert series.states() == ["baseline"] * 2 + ["unreliable"] * 6
    assert "The items do not repeat" in series.judge().sentence


def test_stable_reaches_back_only_as_far_as_the_items_do(watched):
    for _ in range(5):
        watched.add([replace(one, item=one.item.upper()) for one in watched.samples(skill=0.5)])
    assert watched.states()[-5:] == ["baseline"] * 2 + ["stable"] * 3
    sentence = watched.judge().sentence
    assert "since 11 Mar 2026 (5 runs)" in sentence and "cannot be seen" in sentence


def test_stable_owns_up_to_an_incident_that_has_ended(watched):
    verdict = watched.run(6, skill=0.3).run(9).judge()
    assert verdict.state == "stable" and "an earlier incident has ended" in verdict.reasons
    # The return is dated by estimate, so to within a run.
    assert re.search("apart from [67] runs under an alarm, the last on 1[67] Mar", verdict.sentence)


def test_a_lucky_run_does_not_shrink_what_could_be_hiding(store):
    verdict = Watched(store).run(2).run(skill=1.25).judge()
    assert verdict.state == "stable" and verdict.effects[0].change > 0.05
    assert verdict.hidden_drop > 0.08


def test_a_second_drop_is_not_averaged_away(watched):
    assert "From" not in watched.run(25, skill=0.7).judge().sentence
    sentence = watched.run(5, skill=0.1).judge().sentence
    assert "From 11 Mar 2026 to 4 Apr 2026 (25 runs), accuracy was down 1" in sentence
    assert "Since 5 Apr 2026 (5 runs), accuracy is down 5" in sentence


def test_a_new_baseline_counts_only_its_own_runs(watched):
    accept(watched.store, watched.run(skill=0).series.id, watched.time)
    verdict = watched.judge()
    assert (verdict.state, verdict.runs, verdict.baseline_runs) == ("baseline", 11, 1)


def test_a_huge_series_is_judged_in_windows_with_the_same_verdicts(store, monkeypatch):
    watched = Watched(store).run(25).run(15, skill=0.5).run(25)
    whole = watched.verdicts()
    monkeypatch.setattr("nerfconsole.verdicts.judge._WINDOW", 30 * 78)
    watched.judge(restate=True)
    in_parts = watched.verdicts()
    assert [(v.state, v.runs) for v in in_parts] == [(v.state, v.runs) for v in whole]
    assert in_parts[35].state == "degraded" and in_parts[35].since > whole[35].since


def test_first_runs_that_happen_to_be_alike_do_not_make_later_ones_a_change(store):
    """Granite 350M answers some items in 2 tokens or in 9, by chance. These are its real counts."""
    runs = [
        "7 8 9 2 7 2 9 9 11 8 2 9 10 9 2 11 2 7", "7 8 9 2 7 2 9 7 11 8 2 9 10 8 2 11 2 9",
        "7 11 9 2 7 2 9 7 11 8 2 9 8 8 2 11 13 9", "7 11 9 2 9 2 9 7 11 2 8 9 10 14 2 11 7 9",
        "7 11 13 2 9 2 9 9 11 2 8 9 10 8 2 11 3 7", "9 2 9 9 7 2 9 7 11 14 8 9 8 8 2 11 7 7",
    ]  # fmt: skip
    watched = Watched(store, items=18, chance=1)
    for counts in (*runs, *runs[3:], *runs[3:]):
        watched.lengths = np.array(counts.split(), float)
        watched.run(noise=0)
    assert not set(watched.states()) & {"changed", "degraded"}


def test_a_few_steady_items_of_another_length_are_seen_among_erratic_ones(store):
    watched, noise = Watched(store, items=7, chance=1), [0.03] * 4 + [0.6] * 3
    watched.run(14, noise=noise)
    watched.lengths *= [1.4, 0.7, 1.4, 0.7, 1, 1, 1]
    verdict = watched.run(4, noise=noise).judge()
    assert (verdict.state, verdict.lead.signal) == ("changed", "item_lengths")
    assert all(f"item00{number}" in verdict.sentence for number in range(4))


def test_one_lucky_pulse_asks_for_more_and_does_not_withdraw_an_alarm(store):
    watched = Watched(store, items=16, chance=0.6).run(21)

    def pulse(right, after):
        outcomes = [Outcome.CORRECT] * right + [Outcome.WRONG] * (16 - right)
        watched.random.shuffle(outcomes)
        samples = zip(watched.samples(), outcomes, strict=True)
        watched.add([replace(sample, outcome=own) for sample, own in samples], after=after)
        return watched.judge()

    raised = [pulse(3, after) for after in (DAY, MINUTE, MINUTE)][-1]
    assert (raised.label, raised.in_doubt) == ("degraded (provisional)", False)
    lucky = pulse(9, DAY)
    assert (lucky.label, lucky.in_doubt) == ("degraded (provisional)", True)
    settled = [pulse(3, MINUTE) for _ in range(2)][-1]
    assert (settled.label, settled.in_doubt) == ("degraded", False)


def test_a_cut_in_effort_is_provisional_the_same_day_in_an_old_series_too(store):
    watched = Watched(store, items=16).run(300).run(tokens=0.38).run(2, after=MINUTE, tokens=0.38)
    assert watched.judge().label == "changed (provisional)"


@pytest.mark.parametrize(
    ("noise", "tokens", "state"), [(0.2, 0.7, "watch"), (0, 0.7, "changed"), (0.2, 0.03, "changed")]
)
def test_echoes_of_an_odd_run_count_once_unless_it_is_gross_or_the_model_never_varies(
    store, noise, tokens, state
):
    watched = Watched(store, items=16, chance=1).run(14, noise=noise)
    odd = watched.samples(tokens=tokens, noise=noise)
    assert watched.add(odd).add(odd, after=MINUTE).add(odd, after=MINUTE).judge().state == state


def test_a_move_that_all_replies_share_is_named_so_whichever_signal_sees_it_first(store):
    watched = Watched(store, items=12).run(11, noise=0.05).run(tokens=0.6, noise=0.05)
    verdict = watched.run(after=MINUTE, tokens=0.6, noise=0.05).judge()
    assert (verdict.state, verdict.cause) == ("changed", "lower reasoning effort")
    assert [change.signal for change in verdict.changes] == ["output_tokens"]
