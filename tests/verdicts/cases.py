"""The cases that the rule is held to, and how one simulated series is scored."""

from dataclasses import dataclass
from statistics import median
from types import SimpleNamespace

import numpy as np

from nerfconsole.records import ALARMS, State
from nerfconsole.verdicts.effects import confirmed_effect
from nerfconsole.verdicts.findings import pile_up, time_of_day
from nerfconsole.verdicts.replay import Replay
from nerfconsole.verdicts.signals import ACCURACY, RULE
from tests.verdicts.world import PROBE_NAMES, World, simulate

NEVER = float("inf")


@dataclass(frozen=True)
class Case:
    """`most` bounds the share of false alarms or the median delay; `least` the share found."""

    title: str
    world: World
    most: float | None = None
    least: float | None = None
    withdrawn_counts: bool = True


def _change(title, most=None, *, at=10, then=30, least=None, **world):
    return Case(title, World(runs=at + then, change_at=at, **world), most, least)


def _hard(title, most, **world):
    return Case(title, World(**world), most, withdrawn_counts=False)


def _incident(title, most=None, least=None, **world):
    return _change(title, most, at=14, then=14, least=least, **world)


def _year(title, **world):
    return Case(title, World(runs=365, **world), 0.05)


TARGETS = {
    "null": Case("nothing changes for 365 runs", World(runs=365), 0.05),
    "noisy": Case("the same, day effect doubled", World(runs=365, day_effect=2), 0.05),
    "easy": Case("the same, every item 99.7% right", World(runs=365, accuracy=0.997), 0.05),
    "off": Case("one off day (−30 points, −60% tokens) in 60", World(runs=60, off_day=1), 0.05),
    "low": _change("low effort (−8.3 points, −62% tokens)", 3, drop=0.083, tokens=-0.62),
    "medium": _change("medium effort (−4.2 points, −26% tokens)", 4, drop=0.042, tokens=-0.26),
    "swap": _change("another model with equal means", 4, swap=0.8),
    "drop15": _change("−15 points", 4, drop=0.15),
    "drop8": _change("−8.3 points", 10, drop=0.083),
    "late8": _change("−8.3 points after 45 runs", 8, at=45, drop=0.083),
    "late4": _change("−4.2 points after 45 runs", at=45, then=60, least=0.7, drop=0.042),
    "probe": _change("one probe falls to 2%, and is named", 4, dead_probe=True),
    "slide": _change("a slide of −10 points over 60 runs", 48, then=90, drop=0.1, slide=60),
}
HARDER = {
    "off3": _hard("three runs on the one off day", 0.05, runs=62, off_day=3),
    "off10": _hard("ten runs on the one off day", 0.05, runs=70, off_day=10),
    "hourly": _hard("24 runs a day for 10 days", 0.05, runs=240, per_day=24),
    "four": _hard(
        "4 runs a day for 50 days, day effect doubled", 0.1, runs=200, per_day=4, day_effect=2
    ),
    "burst": _hard(
        "a baseline of 5 runs in one day, then a year, day effect doubled",
        0.05,
        runs=365,
        first_day=5,
        day_effect=2,
    ),
    "burst30": _hard(
        "30 runs on the first day, day effect tripled", 0.1, runs=70, first_day=30, day_effect=3
    ),
    "correlated": _hard(
        "day effect doubled, autocorrelation 0.7, 200 runs",
        0.1,
        runs=200,
        day_effect=2,
        autocorrelation=0.7,
    ),
    "streaks": _hard("autocorrelation 0.9, 365 runs", None, runs=365, autocorrelation=0.9),
    "streaks2": _hard(
        "the same, day effect doubled", None, runs=365, autocorrelation=0.9, day_effect=2
    ),
    "wild": _hard("day effect four times as large, 365 runs", 0.1, runs=365, day_effect=4),
    "sparse0": _hard(
        "15 items in doubt, 10% missing, 365 runs", 0.05, runs=365, in_doubt=15, missing=0.1
    ),
    "sparse8": _change(
        "15 items in doubt, 10% missing, −8.3 points", drop=0.083, in_doubt=15, missing=0.1
    ),
    "sparse4": _change(
        "15 items in doubt, 10% missing, −4.2 points", drop=0.042, in_doubt=15, missing=0.1
    ),
    "sameday": _change("low effort, all runs in one day", 3, tokens=-0.62, then=10, first_day=20),
    "sameday_late": _change(
        "low effort on 16 items, after 100 days of three runs",
        tokens=-0.62,
        at=300,
        then=6,
        items=16,
        per_day=3,
    ),
    "picks": _change("other one-word picks", new_picks=True),
    "style": _change("another style (SD 0.4 in each feature's log)", style=0.4),
    "logprobs": _change("logprobs move by 0.33 nats", logprobs=0.33),
    "prompt": _change("a hidden prompt of 30 tokens", hidden_prompt=30),
    "agent": _hard(
        "34 items with tools or open answers, 365 runs", 0.05, runs=365, items=34, tools=True
    ),
    "tiny": _hard(
        "five such items with heavy tails, 365 runs", 0.05, runs=365, items=5, tools=True, tails=2.5
    ),
    "broken": _change(
        "a host breaks 20% of tool calls after 3 runs",
        3,
        at=3,
        then=10,
        items=34,
        tools=True,
        broken_calls=0.2,
    ),
    "gross": _change("−40 points", drop=0.4, then=5),
    "five": _change("five items, −62% tokens", items=5, tokens=-0.62, then=5),
    "three": _change("three items, −90% tokens after 3 runs", items=3, tokens=-0.9, at=3, then=5),
    "steady": _change("a steady model, −14% tokens", tokens=-0.14, tails=30, day_effect=0.3),
    "after_off": _change(
        "−15 points, with an off day in the series", at=30, then=20, drop=0.15, off_day=1
    ),
    "filter": _change("15% more refusals", refusals=0.15),
}
INCIDENTS = {
    "weak16": _incident("16% of samples from a weaker model", 8, 0.85, weaker=0.16),
    "weak25": _incident("25% of them", 4, weaker=0.25),
    "weak8": _incident("8% of them", weaker=0.08),
    "clipped": _incident("15% of samples stop reasoning at one count", 3, 0.95, clipped=0.15),
    "stray": _incident("3% of replies hold characters of another script", 4, 0.95, stray=0.03),
}
LOOK_ALIKES = {
    "tails": _year("heavy-tailed token counts (Student's t, 2.5 degrees)", tails=2.5),
    "together": _year(
        "one run in ten fails the same five items", together=0.1, in_doubt=15, tails=3
    ),
    "short": _year("half the replies share a short count, with no reasoning", short=True),
    "blocks": _year("reasoning counted in blocks of 64", block=64),
    "cap": _year("replies cut at the user's own cap", cap=1500),
    "rare": _year("0.3% of replies always held stray text", usual_stray=0.003),
    "drift": Case(
        "four runs a day that slip 7 minutes a day, across a change of clocks",
        World(runs=1460, per_day=4, drift=7, clock_change=True),
        0.05,
    ),
}
HOURS = {
    "busy": Case(
        "one of four daily runs has 0.8 of the tokens",
        World(runs=56, per_day=4, hour_tokens=0.8),
        6,
        0.95,
    ),
    "dull": Case(
        "one of four daily runs is 12 points down", World(runs=56, per_day=4, hour_drop=0.12)
    ),
}
CASES = TARGETS | HARDER | INCIDENTS | LOOK_ALIKES
COVERAGE = World(runs=50, change_at=10, drop=0.083)


def moments(history, rule=RULE):
    replay = Replay(rule, history, range(1, len(history.seconds) + 1))
    return [replay.advance() for _ in history.seconds]


def alarms(case, seen):
    """The runs, from 0, after which the rule is in the alarm that the case asks about."""
    raised = [run for run, moment in enumerate(seen) if _in_alarm(case, moment)]
    if case.withdrawn_counts:
        return raised
    # An alarm that is still provisional when the series ends was not withdrawn, so it counts.
    withdrawn = {m.incident.alarm for m in seen if m.incident and m.incident.ended == "withdrawn"}
    return [run for run in raised if seen[run].incident.alarm not in withdrawn]


def first_finding(history, seen, every=1):
    """The run, from 0, after which there is first a pile-up or an effect of the hour, and that."""
    runs = [SimpleNamespace(number=number + 1) for number in range(len(seen))]
    for run in range(every - 1, len(seen), every):
        so_far, moment = runs[: run + 1], seen[run]
        finding = (
            pile_up(history, so_far, RULE)
            or time_of_day(history, so_far, moment.scan, moment.at)[0]
        )
        if finding:
            return run, finding
    return None, None


def _in_alarm(case, moment):
    if case.world.dead_probe:
        return any(moment.scan.tracks[f.track].probe == PROBE_NAMES[0] for f, _ in moment.alarms)
    only_accuracy = case.world.drop and not case.world.tokens
    return bool(moment.alarms) and moment.state in ({State.DEGRADED} if only_accuracy else ALARMS)


def delay(case, raised):
    """Runs from the change to the alarm. An alarm that came before the change has found nothing."""
    at = case.world.change_at or 0
    return NEVER if not raised or raised[0] < at else raised[0] + 1 - at


def summary(delays):
    """The share of series with an alarm, and the median delay."""
    return float(np.isfinite(delays).mean()), median(delays)


def measure(case, seeds, rule=RULE):
    return summary(
        [delay(case, alarms(case, moments(simulate(case.world, s).history, rule))) for s in seeds]
    )


def meets(case, share, middle):
    if case.least is not None and share < case.least:
        return False
    return case.most is None or (share if case.world.change_at is None else middle) <= case.most


def coverage(seeds, world=COVERAGE):
    """How often the interval from the runs after the alarm alone holds the true drop."""
    held = []
    for seed in seeds:
        simulated = simulate(world, seed)
        last = moments(simulated.history)[-1]
        alarmed = [alarm.raised for alarm, _ in last.alarms if alarm.track == ACCURACY]
        if alarmed and alarmed[0] < last.at:
            found = confirmed_effect(last.scan, ACCURACY, last.baseline, alarmed[0], last.at)
            held.append(found.low <= simulated.true_change <= found.high)
    return float(np.mean(held)), len(held)
