"""The figures and sentence of an open incident."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from nerfconsole.records import Effect, Mark, Run, State, Verdict
from nerfconsole.stats.changepoint import binary_segmentation
from nerfconsole.text import counted, date, listed, some
from nerfconsole.verdicts.alarms import Alarm
from nerfconsole.verdicts.effects import confirmed_effect, effect, item_moves
from nerfconsole.verdicts.history import History
from nerfconsole.verdicts.phrases import clause, fitting_cause, period, reason
from nerfconsole.verdicts.replay import Moment
from nerfconsole.verdicts.signals import ACCURACY, OUTPUT_TOKENS, SIGNALS

_MOST_NAMED = 4
_MOST_STEPS = 3  # of accuracy and of tokens; other signals give their latest alone
_SEARCHED_RUNS = 400  # for steps, which keeps a long incident cheap
_MOVED_ITEMS = 8
_FLIPPED = 0.6  # of an item's accuracy
_OUR_PATH = ("cli_version", "host")  # a change in these is no change in the model


class _Step(NamedTuple):
    """A stretch of runs, by their places in the scan, and how far it lies from the baseline."""

    first: int
    last: int
    size: Effect


class _Measured(NamedTuple):
    alarm: Alarm
    steps: list[_Step]  # those that differ from the baseline, oldest first
    headline: _Step  # the latest of them that goes the way of the alarm
    back_since: int | None  # where the latest runs no longer differ


def alarm_verdict(
    moment: Moment, history: History, runs: Sequence[Run], marks: Sequence[Mark]
) -> Verdict:
    scan, baseline = moment.scan, moment.baseline
    order = list(SIGNALS)
    measured = sorted(
        (_measure(moment, alarm) for alarm, _ in moment.alarms),
        key=lambda m: (order.index(scan.tracks[m.alarm.track].signal.name), m.headline.size.change),
    )
    named, lead = _worth_naming(measured), measured[0].headline
    alarmed = {m.alarm.track: m.headline.size for m in measured}
    unalarmed = {
        track: size
        for track in (ACCURACY, OUTPUT_TOKENS)
        if track not in alarmed and (size := effect(scan, track, baseline, lead.first, lead.last))
    }
    effects = (*alarmed.values(), *unalarmed.values())
    back = [m.back_since for m in measured if m.back_since is not None]
    back_since = max(back) if len(back) == len(measured) else None
    confirmed = _confirm(moment, measured)
    near = {run.number for run in runs[baseline - 1 : min(baseline + 1, moment.at) + 1]}
    ours = [mark.text for mark in marks if mark.run in near and mark.kind in _OUR_PATH]
    theirs = [m.text for m in marks if m.run in near and m.kind in ("served_model", "digest")]

    parts = [_what_moved(named, runs, moment.at), *_details(moment, history, measured)]
    if moment.state is State.CHANGED:
        parts.append(_unproven(unalarmed.get(ACCURACY)))
    if theirs:
        parts.append(f"The {theirs[0]} when this began.")
    if not ours and (cause := fitting_cause(effects)):
        parts.append(f"That pattern fits {cause}.")
    if back_since is None:
        parts.append(_certainty(moment, measured[0], confirmed))
    if ours:
        parts.insert(0, f"The {ours[0]} when this began, so the model may not be the cause.")
        parts.append("`nerfconsole accept` starts a new baseline.")
    reasons = [*ours[:1], *(reason(m.headline.size) for m in named)]
    if back_since is not None:
        parts.insert(0, _back(moment, runs, back_since))
        reasons.insert(0, "the latest runs are back at the baseline")
    moves = item_moves(scan, measured[0].alarm.track, baseline, lead.first, lead.last)
    moved = [history.items[item] for item, move in moves.items() if move * lead.size.change > 0]
    return Verdict(
        state=moment.state,
        sentence=" ".join(parts),
        reasons=tuple(reasons),
        provisional=moment.provisional,
        effects=effects,
        confirmed=tuple(confirmed.values()),
        steps=tuple(step.size for m in named for step in m.steps),
        baseline=scan.stretches(0, baseline),
        present=scan.stretches(lead.first, lead.last + 1),
        moved_items=tuple(moved[:_MOVED_ITEMS]),
    )


def _measure(moment: Moment, alarm: Alarm) -> _Measured:
    """An average over a whole incident would hide a second step, or a return."""
    scan, at, track = moment.scan, moment.at, alarm.track
    least = float(scan.detection.least[alarm.raised, track])

    def step(first: int, last: int) -> _Step | None:
        size = effect(scan, track, alarm.baseline, first, last, alarmed=True)
        return None if size is None else _Step(first, last, size)

    def differs(stretch: _Step) -> bool:
        return stretch.size.is_clear and abs(stretch.size.change) >= least * scan.rule.watch_size

    searched = max(alarm.baseline, at + 1 - _SEARCHED_RUNS)
    levels = scan.all_levels(track)
    places = searched + np.flatnonzero(levels.known[searched : at + 1])
    usual = scan.levels.variance[alarm.baseline - 1] + scan.detection.day_variance[alarm.baseline]
    cuts = places[binary_segmentation(levels.level[places], usual[track], least)]
    edges = {alarm.baseline, *cuts.tolist(), at + 1}
    if np.abs(cuts - alarm.start).min(initial=at) > 1:
        edges.add(alarm.start)
    stretches = list(filter(None, (step(a, b - 1) for a, b in pairwise(sorted(edges)))))
    steps = list(filter(differs, stretches))
    own_way = [stretch for stretch in steps if stretch.size.change * alarm.direction > 0]
    if not own_way:  # later runs have blurred it, so it is given as it was raised
        size = replace(alarm.fresh, alarmed=True) if alarm.fresh else None
        raised = _Step(alarm.start, alarm.raised, size) if size else step(alarm.start, alarm.raised)
        assert raised  # `stands_out` has measured it
        own_way = [raised]
        steps = [raised, *(stretch for stretch in steps if stretch.first > raised.last)]
    latest = stretches[-1] if stretches else steps[-1]
    is_back = latest.last == at and latest.first > steps[-1].last and not differs(latest)
    # A wide interval may hold zero and the earlier size alike, and then it shows no return.
    is_back = is_back and abs(latest.size.change) < abs(steps[-1].size.change) / 2
    kept = steps[-_MOST_STEPS:] if track in (ACCURACY, OUTPUT_TOKENS) else []
    kept = kept if own_way[-1] in kept else [own_way[-1], *kept[1:]]
    return _Measured(alarm, kept, own_way[-1], latest.first if is_back else None)


def _confirm(moment: Moment, measured: Sequence[_Measured]) -> dict[int, Effect]:
    """By track, from the runs after its alarm. Those had no part in choosing the moment."""
    own = {m.alarm.track: m for m in measured}
    confirmed = {}
    for track in dict.fromkeys((*own, ACCURACY, OUTPUT_TOKENS)):
        alarm, _, headline, _ = own.get(track, measured[0])
        after = max(alarm.raised, headline.first - 1)
        if size := confirmed_effect(
            moment.scan, track, moment.baseline, after, headline.last, alarmed=track in own
        ):
            confirmed[track] = size
    return confirmed


def _worth_naming(measured: Sequence[_Measured]) -> list[_Measured]:
    """A probe is named when it fell clearly further than the whole panel did."""
    sizes = [m.headline.size for m in measured]
    whole = {size.signal: size.change for size in sizes if size.probe is None}
    overall = whole.get("accuracy", 0)
    worst = [size for size in sizes if size.probe is not None and size.change < 2 * overall][:2]
    return [
        m
        for m, size in zip(measured, sizes, strict=True)
        if (size.probe is None or size in worst) and SIGNALS[size.signal].implied_by not in whole
    ][:_MOST_NAMED]


def _what_moved(named: Sequence[_Measured], runs: Sequence[Run], at: int) -> str:
    steps = [step for m in named for step in m.steps]
    # The lead signal's stretches in order of time, then any of the others that differ from those.
    spans = list(dict.fromkeys(step[:2] for step in steps))
    sentences = []
    for (first, last), group in groupby(
        sorted(steps, key=lambda s: spans.index(s[:2])), lambda s: s[:2]
    ):
        clauses = [clause(step.size, past=last < at) for step in group]
        sentences.append(f"{period(runs, first, last, ongoing=last == at)}, {listed(clauses)}.")
    return " ".join(sentences)


def _details(moment: Moment, history: History, measured: Sequence[_Measured]) -> list[str]:
    scan, details = moment.scan, []
    for alarm, steps, headline, back_since in measured:
        name = headline.size.signal
        if alarm.fresh and headline.size.runs == alarm.fresh.runs and steps[0][:2] == headline[:2]:
            details.append("That size is from a follow-up's fresh samples of the items in doubt.")
        if name == "flips":
            moves = item_moves(scan, ACCURACY, alarm.baseline, headline.first, headline.last)
            for turned, sign in (("wrong", -1), ("right", 1)):
                items = [history.items[i] for i, move in moves.items() if sign * move >= _FLIPPED]
                if items:
                    details.append(f"Turned {turned}: {some(sorted(items))}.")
        if name == "pile_up":
            own = history.of_runs(scan.runs[headline.first], scan.runs[headline.last])
            counts, sizes = np.unique(
                history.stops[own][history.piled[own] == 1], return_counts=True
            )
            details.append(f"The count is {counts[sizes.argmax()]:,.0f} tokens.")
        if back_since is None and not scan.levels.known[moment.at, alarm.track]:
            title = scan.tracks[alarm.track].signal.title
            details.append(f"The latest run gives no figure for {title}, so this cannot end.")
    return details


def _unproven(accuracy: Effect | None) -> str:
    if accuracy is None:
        return "Accuracy cannot be measured in these runs."
    if accuracy.is_clear and accuracy.change < 0:
        return f"In the same runs {clause(accuracy)}, which is short of an alarm."
    return "No loss of accuracy is proven."


def _back(moment: Moment, runs: Sequence[Run], since: int) -> str:
    count = moment.at + 1 - since
    latest = "The latest run is" if count == 1 else f"The latest {count:,} runs are"
    ending = "The incident ends once that has held on three separate days."
    if not any(resolution.is_confirmed(moment.at) for _, resolution in moment.alarms):
        ending = "The alarm is withdrawn if a run on a later day agrees."
    return f"{latest} back at the baseline, since {date(runs[since].started_at)}. {ending}"


def _certainty(moment: Moment, lead: _Measured, confirmed: dict[int, Effect]) -> str:
    """How far the figures can be trusted."""
    if not moment.borne_out:
        return "Provisional: it may be one off day, so run again tomorrow."
    if moment.one_day_baseline:
        return "Provisional: the whole baseline was run within one day, perhaps an unusual one."
    if lead.headline.first > lead.alarm.raised:
        return "The latest of these sizes is from runs after the alarm alone."
    if lead.alarm.track not in confirmed:
        return "An alarm picks its moment, so this size may be overstated."
    later = counted(lead.headline.last - lead.alarm.raised, "run")
    size = clause(confirmed[lead.alarm.track], past=lead.headline.last < moment.at)
    return f"In the {later} after the alarm alone, {size}."
