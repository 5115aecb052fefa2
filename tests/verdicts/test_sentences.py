"""Every sentence is true: its dates, direction and size are checked against the samples."""

import re
from datetime import UTC, datetime

import numpy as np
import pytest
from msgspec.structs import replace

from nerfconsole.records import ALARMS, Ending, Outcome, Reply, RunStatus
from nerfconsole.store.alerts import unseen_alerts
from nerfconsole.store.runs import series_runs
from nerfconsole.store.samples import run_samples
from nerfconsole.verdicts.judge import accept
from nerfconsole.verdicts.periods import split_runs
from tests.runner.running import right, watch
from tests.verdicts.stored import DAY, MINUTE, Watched

DATE = r"(\d+ \w{3} \d{4})"
STRETCH = re.compile(
    rf"(?:Since {DATE}|On {DATE}|From {DATE} to {DATE}) \((\d+) runs?\), (.*?\))\.(?: |$)"
)
ACCURACY = re.compile(r"(?<!on )accuracy (?:is|was) (down|up) ([\d.]+) points \(95%: (\S+) to")
TOKENS = re.compile(r"replies used? ([\d,]+)% (fewer|more) tokens \(95%: (\S+)% to")


def random_history(store, seed):
    """Falls, rebounds and second falls, with gaps, failed runs, busy days and accepts."""
    random = np.random.default_rng(seed)
    watched = Watched(store, seed=seed, items=int(random.choice([25, 78])))
    watched.run(int(random.integers(3, 14)))
    for _ in range(random.integers(2, 6)):
        behaviour = {
            "skill": random.choice([1, 1, 0.85, 0.55, 0.3, 1.3]),
            "tokens": random.choice([1, 1, 1, 0.7, 0.4, 1.8]),
        }
        for _ in range(random.integers(2, 9)):
            after = random.choice([DAY] * 7 + [MINUTE, MINUTE, 5 * DAY])
            if random.random() < 0.05:
                watched.run(after=after, outcome=Outcome.ERROR)
            watched.run(after=after, **behaviour)
        if random.random() < 0.15:
            accept(store, watched.series.id, watched.time)
    return watched


def day(text):
    return datetime.strptime(text, "%d %b %Y").replace(tzinfo=UTC).date()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_a_verdict_says_what_its_samples_show(store, seed):
    watched = random_history(store, seed)
    watched.judge()
    runs = series_runs(store, watched.series.id)
    samples = {run.id: list(run_samples(store, run.id)) for run in runs if run.usable}
    accuracy = {run: np.mean([s.outcome == "correct" for s in own]) for run, own in samples.items()}
    logs = {
        run: np.mean(np.log([s.reply.output_tokens for s in own])) for run, own in samples.items()
    }

    def change(figures, baseline, present):
        before, after = (np.mean([figures[r.id] for r in part]) for part in (baseline, present))
        return after - before

    for place, run in enumerate(runs):
        verdict, so_far = run.verdict, runs[: place + 1]
        if not run.usable or not verdict.present:
            continue
        baseline, present = split_runs(so_far, verdict)
        assert baseline[-1].number < present[0].number
        for effect in verdict.effects:
            assert effect.is_clear or not effect.alarmed, verdict.sentence
            if (effect.signal, effect.probe, effect.runs) == (
                "accuracy",
                None,
                (present[0].number, present[-1].number),
            ):
                assert effect.change == pytest.approx(change(accuracy, baseline, present), abs=1e-5)
        assert 0 < len(verdict.headline) <= 80 and "…" not in verdict.headline
        assert all(c.confirmed.is_clear for c in verdict.changes if c.confirmed)
        if verdict.state not in ALARMS:
            continue
        stretches = STRETCH.findall(verdict.sentence)
        assert len(stretches) == len({step.runs for step in verdict.changes}), verdict.sentence
        for (since, on, first, last, count, clauses), numbers in zip(
            stretches, dict.fromkeys(step.runs for step in verdict.changes), strict=True
        ):
            own = [r for r in so_far if r.usable and numbers[0] <= r.number <= numbers[1]]
            assert len(own) == int(count) and bool(since) == (own[-1] is run)
            assert own[0].started_at.date() == day(since or on or first)
            assert since or own[-1].started_at.date() == day(on or last)
            for direction, size, low in ACCURACY.findall(clauses):
                points = 100 * change(accuracy, baseline, own) * (-1 if direction == "down" else 1)
                assert float(size) == pytest.approx(points, abs=0.051) and float(low) >= 0
            for size, direction, low in TOKENS.findall(clauses):
                ratio = np.expm1(change(logs, baseline, own)) * (-1 if direction == "fewer" else 1)
                assert int(size) == pytest.approx(100 * ratio, abs=0.51) and float(low) >= 0
        if back := re.match(r"The latest (\d*) ?runs? (?:is|are) back", verdict.sentence):
            latest = [r for r in so_far if r.usable][-int(back[1] or 1) :]
            lead = verdict.effects[0]
            figures = {"accuracy": accuracy, "output_tokens": logs}.get(lead.signal)
            if figures and lead.probe is None:
                assert abs(change(figures, baseline, latest)) < abs(
                    change(figures, baseline, present)
                )


@pytest.mark.parametrize("seed", range(30))
def test_a_fall_and_then_a_rise_each_have_their_own_dates(store, seed):
    watched = Watched(store, seed=seed).run(10).run(6, skill=0.55)
    for _ in range(5):
        verdict = watched.run(skill=1.4).judge()
        for step in verdict.changes:
            assert step.runs[0] >= 16 if step.change > 0 else step.runs[1] <= 17, verdict.sentence


def test_a_mended_model_is_said_to_be_back_before_all_else(store):
    watched = Watched(store).run(5, after=MINUTE).run(4, after=MINUTE, skill=0.3)
    verdict = watched.run(5, after=MINUTE).judge()
    assert verdict.label == "degraded (provisional)"
    assert verdict.sentence.startswith("The latest 5 runs are back at the baseline"), (
        verdict.sentence
    )
    assert "withdrawn if runs on a later day agree" in verdict.sentence
    assert "(4 runs), accuracy was down 4" in verdict.sentence


def test_the_baseline_leaves_out_an_incident_that_has_ended(store):
    watched = Watched(store).run(10).run(6, skill=0.3).run(20)
    baseline, present = split_runs(series_runs(store, watched.series.id), watched.judge())
    assert [run.number for run in present] == list(range(30, 37))
    assert not {run.number for run in baseline} & set(range(11, 17)) and len(baseline) >= 22


def test_an_alarm_whose_signal_vanishes_is_withdrawn_with_the_reason(store):
    watched = Watched(store).run(10).run(tokens=0.3).run(4, after=MINUTE, tokens=0.3)
    assert watched.judge().provisional
    assert "gives no figure for output tokens" in watched.run(tokens=None).judge().sentence
    verdict = watched.run(2, tokens=None).judge()
    assert (verdict.state, verdict.incident.ended) == ("stable", "withdrawn")
    assert "later runs gave no figure for" in verdict.sentence
    assert "Not watched, for lack of data: token counts" in verdict.sentence


def test_replies_that_are_all_unparsed_give_no_verdict_on_accuracy(store):
    verdict = Watched(store).run(5, outcome=Outcome.UNPARSED).judge()
    assert verdict.state == "unreliable" and "The likely cause" in verdict.sentence


def test_replies_from_a_cache_are_no_evidence(store):
    watched = Watched(store).run().run(5, outcome=Outcome.ERROR, ending=Ending.CACHED)
    verdict = watched.judge()
    assert (verdict.state, verdict.runs) == ("unreliable", 1)
    assert "78 of its 78 samples came from a cache" in verdict.sentence


@pytest.mark.parametrize(("skill", "findings"), [(0.5, ["backends"]), (1, [])])
def test_two_hosts_are_each_given_their_share_and_accuracy(store, skill, findings):
    watched = Watched(store, chance=0.9)
    for _ in range(6):
        both = zip(
            watched.samples(host="Alpha"), watched.samples(host="Beta", skill=skill), strict=True
        )
        watched.add([pair[watched.random.integers(2)] for pair in both])
    verdict = watched.judge()
    sentence = verdict.sentence
    assert [finding.kind for finding in verdict.findings] == findings
    assert re.search(r"Alpha \([45]\d% of replies, [89]\d% right\)", sentence)
    assert "--host" in sentence and "host changed" not in sentence


def test_items_with_no_right_answer_stay_out_of_accuracy(store):
    mixed, only = Watched(store, chance=0.5), Watched(store, "only", chance=1)
    for _ in range(4):
        first, *rest = mixed.samples(outcome=Outcome.WRONG)
        right = [replace(sample, outcome=Outcome.CORRECT, open_ended=1) for sample in rest[1:]]
        mixed.add([replace(first, outcome=Outcome.CORRECT), rest[0], *right])
        only.add([replace(sample, open_ended=1) for sample in only.samples()])
    assert mixed.judge().accuracy_band.centre == 0.5
    assert series_runs(store, only.series.id)[-1].summary.accuracy is None
    assert only.judge().state == "stable" and "no right answer" in only.judge().sentence


def test_an_incident_that_new_grades_undo_does_not_vanish_without_a_word(store):
    watched = Watched(store, chance=1).run(10).run(5, skill=0.5)
    assert watched.judge().state == "degraded"
    store.write("UPDATE samples SET outcome = 'correct'")
    verdict = watched.judge(restate=True)
    assert (verdict.state, verdict.incident.ended) == ("stable", "withdrawn")
    assert verdict.sentence.startswith("The alarm of 11 Mar 2026 no longer stands")


def test_items_that_flip_both_ways_are_a_change_and_are_named(store):
    watched = Watched(store, items=35)
    watched.chances = [1] * 30 + [0] * 5
    watched.run(14, tokens=None).chances = [0] * 2 + [1] * 30 + [0] * 3
    verdict = watched.run(5, tokens=None).judge()
    assert verdict.state == "changed" and "No loss of accuracy" in verdict.sentence
    assert "Turned wrong: item000, item001. Turned right: item030, item031." in verdict.sentence


def test_a_token_that_enters_the_likeliest_does_not_hide_other_weights(store):
    watched = Watched(store, items=30, chance=1)
    for moved in (0, 0, 0, 1, 1, 1):
        random, samples = np.random.default_rng(0), []
        for sample in watched.samples(tokens=None):
            tokens = ("a", "b", "c") if not moved else ("a", "d", "e")
            features = {f"logprob:{t}": -2 + moved * random.uniform(0.2, 0.7) for t in tokens}
            samples.append(replace(sample, features=features, reply=Reply()))
        watched.add(samples, after=MINUTE)
    assert watched.states()[3:] == ["watch", "watch", "changed"]


@pytest.mark.slow
def test_no_stretch_spans_an_incident(store):
    for seed in range(90):
        watched = Watched(store, str(seed), seed=seed, items=80).run(10).run(6, skill=0.58)
        for verdict in watched.run(14, skill=1.25).verdicts():
            for change in verdict.changes:
                first, last = change.runs
                assert first > 14 if change.change > 0 and last > 10 else last <= 18 or first > 16


def test_each_change_has_its_own_date(store, nerf, tmp_path):
    watched = Watched(store).run(10).run(10, tokens=0.5).run(6, tokens=0.5, skill=0.5)
    verdict = watched.judge()
    dates = {change.signal: change.since.day for change in verdict.changes}
    assert dates == {"accuracy": 21, "output_tokens": 11} and "since 21 Mar" in verdict.headline
    nerf("publish", tmp_path, "--model", "m")
    page = (tmp_path / "index.html").read_text("utf-8")
    assert 'class="date">21 Mar 2026' in page and ">stale<" in page
    accuracy, tokens = map(float, re.findall(r'class="start" x1="([\d.]+)%"', page))
    assert (round(accuracy * 0.26), round(tokens * 0.26)) == (20, 10)


def test_status_gives_the_record_as_json(store, ask):
    Watched(store, chance=0.9).run(10).run(5, skill=0.5).judge()
    [status] = ask("status", "--model", "m")
    [change] = status["changes"]
    assert (change["signal"], change["since"], change["until"]) == (
        "accuracy",
        "2026-03-11T09:00:00+00:00",
        None,
    )
    assert change["before"] == pytest.approx(0.9, abs=0.03)
    assert change["after"] - change["before"] == pytest.approx(change["delta"], abs=1e-5)
    assert change["low"] < change["delta"] < change["high"] < 0
    assert ask("history")[-1]["headline"] == status["headline"]


def test_only_items_that_stayed_wrong_are_said_to_have_turned(store):
    watched = Watched(store, items=35, chance=1).run(14, tokens=None)
    watched.run(5, tokens=None, skill=[0] * 5 + [1] * 30)
    assert len(watched.judge().turned_wrong) == 5
    verdict = watched.run(tokens=None, skill=[0] + [1] * 34).judge()
    assert verdict.turned_wrong == ("item000",)


def test_a_cancelled_run_keeps_the_last_verdict(store):
    watched = Watched(store, items=80).run(5)
    watched.add(watched.samples()[:17], planned=80, status=RunStatus.STOPPED)
    store.write("UPDATE runs SET stopped_by = 'cancel' WHERE status = 'stopped'")
    verdict = watched.judge()
    assert verdict.state == "stable" and "paused at 17 of 80" in verdict.reasons


def test_other_weights_are_a_fact_at_once(store, server, nerf, ask):
    watch(store, server, 20)
    nerf("run", "--times", "3")
    server.respond = lambda request: right(request, served_model="m-2026-12-28")
    nerf("run")
    [status] = ask("status")
    assert status["headline"].startswith("A new snapshot answered on")
    assert [fact["kind"] for fact in status["facts"]] == ["served_model"]
    assert "m-2026-12-28" in nerf("status").stdout and nerf("status", "--check").exit_code == 1
    assert [alert.kind for alert in unseen_alerts(store)] == ["fact"]


def test_a_small_change_in_tokens_is_given_no_cause(store):
    verdict = Watched(store).run(20, noise=0.05).run(8, noise=0.05, tokens=1.14).judge()
    assert (verdict.state, verdict.cause) == ("changed", None)
