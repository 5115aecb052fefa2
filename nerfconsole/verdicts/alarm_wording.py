"""The figures and sentence of an open incident."""

from collections.abc import Sequence
from itertools import groupby

from nerfconsole.records import Effect, Mark, Run, State, Verdict
from nerfconsole.text import counted
from nerfconsole.verdicts.alarms import Alarm
from nerfconsole.verdicts.effects import confirmed_effect, effect
from nerfconsole.verdicts.phrases import clause, date, fitting_cause, listed, reason
from nerfconsole.verdicts.replay import Moment
from nerfconsole.verdicts.signals import ACCURACY, OUTPUT_TOKENS, SIGNALS

_MOST_NAMED = 3
_LATEST_RUNS = 5
_OUR_PATH = ("cli_version", "host")  # a change in these is no change in the model

_Measured = tuple[Alarm, Effect]


def alarm_verdict(moment: Moment, runs: Sequence[Run], marks: Sequence[Mark]) -> Verdict:
    scan, at, baseline = moment.scan, moment.at, moment.baseline
    measured = _measure(moment)
    unalarmed = {
        track: effect(scan, track, baseline, baseline, at)
        for track in (ACCURACY, OUTPUT_TOKENS)
        if all(alarm.track != track for alarm, _ in measured)
    }
    alarmed = [size for _, size in measured]
    confirmed = _confirm(moment, measured)
    near = {run.number for run in runs[baseline - 1 : min(baseline + 1, at) + 1]}
    nearby = [mark for mark in marks if mark.run in near]
    ours = [mark.text for mark in nearby if mark.kind in _OUR_PATH]
    theirs = [mark.text for mark in nearby if mark.kind in ("served_model", "digest")]
    cause = None if ours else fitting_cause(alarmed)
    parts = [_what_moved(_worth_naming(measured), runs, at), _moved_again(moment, measured)]
    if moment.state is State.CHANGED:
        parts.append(_unproven(unalarmed.get(ACCURACY)))
    if theirs:
        parts.append(f"The {theirs[0]} at that time.")
    if cause:
        parts.append(f"That pattern fits {cause}.")
    parts.append(_certainty(moment, measured, confirmed))
    if ours:
        parts.insert(0, f"The {ours[0]} when this began, so the model may not be the cause.")
        parts.append("`nerfconsole accept` starts a new baseline.")
    return Verdict(
        state=moment.state,
        sentence=" ".join(filter(None, parts)),
        reasons=(*ours[:1], *(reason(size) for size in alarmed)),
        provisional=moment.provisional,
        effects=(*alarmed, *filter(None, unalarmed.values())),
        confirmed=tuple(confirmed.values()),
    )


def _measure(moment: Moment) -> list[_Measured]:
    scan, order = moment.scan, list(SIGNALS)
    measured = [
        (alarm, size)
        for alarm, _ in moment.alarms
        if (size := effect(scan, alarm.track, alarm.baseline, alarm.start, moment.at, alarmed=True))
    ]
    return sorted(
        measured,
        key=lambda pair: (order.index(scan.tracks[pair[0].track].signal.name), pair[1].change),
    )


def _confirm(moment: Moment, measured: Sequence[_Measured]) -> dict[int, Effect]:
    """By signal, from the runs after its alarm. Those had no part in choosing the moment."""
    raised = {alarm.track: alarm.raised for alarm, _ in measured}
    first = min(alarm.raised for alarm, _ in moment.alarms)
    confirmed = {}
    for track in dict.fromkeys((*raised, ACCURACY, OUTPUT_TOKENS)):
        after = raised.get(track, first)
        if size := confirmed_effect(
            moment.scan, track, moment.baseline, after, moment.at, alarmed=track in raised
        ):
            confirmed[track] = size
    return confirmed


def _worth_naming(measured: Sequence[_Measured]) -> list[_Measured]:
    """A probe is named when it fell clearly further than the whole panel did."""
    overall = min((size.change for alarm, size in measured if alarm.track == ACCURACY), default=0)
    probes = [pair for pair in measured if pair[1].probe is not None]
    worst = [pair for pair in probes if overall >= 0 or pair[1].change < 2 * overall][:2]
    return [pair for pair in measured if pair not in probes or pair in worst][: _MOST_NAMED + 1]


def _what_moved(named: Sequence[_Measured], runs: Sequence[Run], at: int) -> str:
    starts = list(dict.fromkeys(alarm.start for alarm, _ in named))
    in_order = sorted(named, key=lambda pair: starts.index(pair[0].start))
    return " ".join(
        f"Since {date(runs[start].started_at)} ({counted(at + 1 - start, 'run')}), "
        f"{listed([clause(size) for _, size in group])}."
        for start, group in groupby(in_order, lambda pair: pair[0].start)
    )


def _moved_again(moment: Moment, measured: Sequence[_Measured]) -> str | None:
    """An average over a long incident would hide a second step."""
    if not measured or moment.at - measured[0][0].start < 2 * _LATEST_RUNS:
        return None
    lead, whole = measured[0]
    latest = effect(moment.scan, lead.track, lead.baseline, moment.at + 1 - _LATEST_RUNS, moment.at)
    if latest is None or not (_lies_below(latest, whole) or _lies_below(whole, latest)):
        return None
    return f"That is an average: in the last {_LATEST_RUNS} runs, {clause(latest)}."


def _lies_below(one: Effect, other: Effect) -> bool:
    return one.high is not None and other.low is not None and one.high < other.low


def _unproven(accuracy: Effect | None) -> str:
    if accuracy is None:
        return "Accuracy cannot be measured in these runs."
    if accuracy.high is not None and accuracy.high < 0:
        return f"So far {clause(accuracy)}, which is short of an alarm."
    return "No loss of accuracy is proven."


def _certainty(moment: Moment, measured: Sequence[_Measured], confirmed: dict[int, Effect]) -> str:
    """How far the figures can be trusted."""
    returns = [resolution.days_back.get(moment.at) for _, resolution in moment.alarms]
    if all(returns):
        days = min(days for days, _ in filter(None, returns))
        return f"The latest runs are back at the baseline ({counted(days, 'day')}; three end this)."
    if not moment.borne_out:
        return "Provisional: it may be one off day, so run again tomorrow."
    if moment.one_day_baseline:
        return "Provisional: the whole baseline was run within one day, perhaps an unusual one."
    lead = measured[0][0] if measured else None
    if lead is None or lead.track not in confirmed:
        return "An alarm picks its moment, so this size may be overstated."
    later = counted(moment.at - lead.raised, "run")
    return f"In the {later} after the alarm alone, {clause(confirmed[lead.track])}."
