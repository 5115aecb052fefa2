"""The record of an open incident: its stretches, their sizes, and the cause that they fit."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from nerfconsole.records import Caveat, Change, Effect, Fact, Verdict
from nerfconsole.stats.changepoint import binary_segmentation
from nerfconsole.text import date
from nerfconsole.verdicts.alarms import Alarm
from nerfconsole.verdicts.effects import confirmed_effect, effect, item_moves
from nerfconsole.verdicts.history import History
from nerfconsole.verdicts.replay import Moment
from nerfconsole.verdicts.signals import ACCURACY, OUTPUT_TOKENS, SIGNALS

_MOST_NAMED = 4
_MOST_STEPS = 3  # of accuracy and of tokens; other signals give their latest alone
_SEARCHED_RUNS = 400  # for steps, which keeps a long incident cheap
_MOVED_ITEMS = 8
_FLIPPED = 0.6  # of an item's accuracy
_EFFORT = 0.2  # a smaller change in tokens has too many possible causes
_OUR_PATH = ("cli_version", "host")  # a change in these is no change in the model


class _Step(NamedTuple):
    """A stretch of runs, by their places in the scan, and how far it lies from the baseline."""

    first: int
    last: int
    size: Change


class _Measured(NamedTuple):
    alarm: Alarm
    steps: list[_Step]  # those that differ from the baseline, oldest first
    headline: _Step  # the latest of them that goes the way of the alarm
    back_since: int | None  # where the latest runs no longer differ


def alarm_verdict(moment: Moment, history: History, facts: Sequence[Fact]) -> Verdict:
    scan, baseline = moment.scan, moment.baseline
    order = list(SIGNALS)
    measured = sorted(
        (_measure(moment, alarm) for alarm in _alarms(moment)),
        key=lambda m: (order.index(scan.tracks[m.alarm.track].signal.name), m.headline.size.change),
    )
    named, lead = _worth_naming(measured), measured[0].headline
    effects = {m.alarm.track: _change(moment, history, m, m.headline) for m in [*named, *measured]}
    for track in (ACCURACY, OUTPUT_TOKENS):
        if track not in effects and (size := effect(scan, track, baseline, lead.first, lead.last)):
            effects[track] = _dated(moment, size, lead.last)
    places = {start + step for start in (baseline, lead.first) for step in (-1, 0, 1)}
    near = {scan.numbers[place] for place in places if place <= moment.at}
    facts = [fact for fact in facts if fact.run in near]
    ours = next((fact.text for fact in facts if fact.kind in _OUR_PATH), None)
    is_new_model = any(fact.is_new_model for fact in facts)
    verdict = Verdict(
        state=moment.state,
        provisional=moment.provisional,
        changes=tuple(_change(moment, history, m, step) for m in named for step in m.steps),
        effects=tuple(effects.values()),
        cause=None if ours or is_new_model else fitting_cause(effects.values()),
        turned_wrong=_turned(moment, history, measured, -1),
        turned_right=_turned(moment, history, measured, 1),
        baseline=scan.stretches(0, baseline),
        present=scan.stretches(lead.first, lead.last + 1),
    ).with_caveats(*_details(moment, history, measured))
    if ours:
        text = f"The {ours} when this began, so the model may not be the cause."
        advice = "`nerfconsole accept` starts a new baseline."
        verdict = verdict.with_caveats(Caveat(text, ours, advice, leads=True))
    back = [m.back_since for m in measured if m.back_since is not None]
    if len(back) == len(measured):
        return verdict.with_caveats(_back(moment, max(back)))
    return verdict.with_caveats(_certainty(moment, measured[0], verdict, is_new_model))


def _alarms(moment: Moment) -> list[Alarm]:
    """A signal of uneven lengths may be the first to show a move that all replies share."""
    scan, alarms = moment.scan, {alarm.track: alarm for alarm, _ in moment.alarms}
    for alarm, _ in moment.alarms:
        implied_by = scan.tracks[alarm.track].signal.implied_by
        if OUTPUT_TOKENS not in alarms and "output_tokens" in implied_by:
            size = effect(scan, OUTPUT_TOKENS, alarm.baseline, alarm.start, alarm.raised)
            if size and size.is_clear and abs(size.change) >= _EFFORT:
                direction = 1 if size.change > 0 else -1
                shared = dataclasses.replace(alarm, track=OUTPUT_TOKENS, direction=direction)
                alarms[OUTPUT_TOKENS] = shared
    return list(alarms.values())


def _change(moment: Moment, history: History, measured: _Measured, step: _Step) -> Change:
    scan, alarm = moment.scan, measured.alarm
    moves = item_moves(scan, alarm.track, alarm.baseline, step.first, step.last)
    moved = [history.items[item] for item, move in moves.items() if move * step.size.change > 0]
    confirmed = None
    if step.first <= alarm.raised:
        later = confirmed_effect(scan, alarm.track, moment.baseline, alarm.raised, step.last)
        if later and later.is_clear and later.change * step.size.change > 0:
            confirmed = Effect(**{name: getattr(later, name) for name in Effect.__struct_fields__})
    size = replace(step.size, items=tuple(moved[:_MOVED_ITEMS]), confirmed=confirmed)
    return _dated(moment, size, step.last)


def _dated(moment: Moment, size: Change, last: int) -> Change:
    return replace(size, until=moment.scan.time(last) if last < moment.at else None)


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
        raised = step(alarm.start, alarm.raised)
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


def _worth_naming(measured: Sequence[_Measured]) -> list[_Measured]:
    """A probe is named when it fell clearly further than the whole panel did."""
    sizes = [m.headline.size for m in measured]
    whole = {size.signal: size.change for size in sizes if size.probe is None}
    overall = whole.get("accuracy", 0)
    worst = [size for size in sizes if size.probe is not None and size.change < 2 * overall][:2]
    return [
        m
        for m, size in zip(measured, sizes, strict=True)
        if (size.probe is None or size in worst)
        and whole.keys().isdisjoint(SIGNALS[size.signal].implied_by)
    ][:_MOST_NAMED]


def _turned(
    moment: Moment, history: History, measured: Sequence[_Measured], sign: int
) -> tuple[str, ...]:
    """Under an alarm for flips, the items that turned right or wrong and stayed so."""
    for alarm, _, (first, last, size), _ in measured:
        if size.signal == "flips":
            overall = item_moves(moment.scan, ACCURACY, alarm.baseline, first, last)
            latest = item_moves(moment.scan, ACCURACY, alarm.baseline, moment.at, moment.at)
            turned = (
                history.items[item]
                for item, move in overall.items()
                if min(sign * move, sign * latest.get(item, 0)) >= _FLIPPED
            )
            return tuple(sorted(turned))
    return ()


def _details(moment: Moment, history: History, measured: Sequence[_Measured]) -> Iterator[Caveat]:
    scan = moment.scan
    for alarm, _, headline, back_since in measured:
        if headline.size.signal == "pile_up":
            own = history.of_runs(scan.runs[headline.first], scan.runs[headline.last])
            piled = history.stops[own][history.piled[own] == 1]
            counts, sizes = np.unique(piled, return_counts=True)
            yield Caveat(f"The count is {counts[sizes.argmax()]:,.0f} tokens.")
        if back_since is None and not scan.levels.known[moment.at, alarm.track]:
            title = scan.tracks[alarm.track].signal.title
            yield Caveat(f"The latest run gives no figure for {title}, so this cannot end.")


def _back(moment: Moment, since: int) -> Caveat:
    count = moment.at + 1 - since
    latest = "The latest run is" if count == 1 else f"The latest {count:,} runs are"
    ending = "The incident ends once that has held on three separate days."
    if not any(resolution.is_confirmed(moment.at) for _, resolution in moment.alarms):
        ending = "The alarm is withdrawn if runs on a later day agree."
    text = f"{latest} back at the baseline, since {date(moment.scan.time(since))}. {ending}"
    return Caveat(text, "the latest runs are back at the baseline", leads=True)


def _certainty(
    moment: Moment, lead: _Measured, verdict: Verdict, is_new_model: bool
) -> Caveat | None:
    """How far the figures can be trusted."""
    if moment.provisional and is_new_model:
        return Caveat("The size is provisional until runs on a later day repeat it.")
    if not moment.borne_out:
        return Caveat("Provisional: it may be one off day.", advice="Run again tomorrow.")
    if moment.one_day_baseline:
        return Caveat(
            "Provisional: the whole baseline was run within one day, perhaps an unusual one."
        )
    if lead.headline.first > lead.alarm.raised or (verdict.lead and verdict.lead.confirmed):
        return None
    return Caveat("The first estimate of a change is usually too large.")


def fitting_cause(effects: Collection[Effect]) -> str | None:
    """The one cause that the pattern singles out, if any. It is a fit, and never a fact."""
    moved = {effect.signal: effect.change for effect in effects if effect.alarmed}
    rose = {signal for signal, change in moved.items() if change > 0}
    accuracy, tokens = moved.get("accuracy", 0), moved.get("output_tokens", 0)
    identity = moved.keys() & {"pick", "style", "token_profile"}
    if "other_model" in rose:
        return "requests being routed to another model"
    if "refused" in rose:
        return "a stricter safety filter"
    if "invalid_calls" in rose:
        return "a host that no longer handles the model's tool calls as it did"
    if "input_tokens" in moved:
        prompt = "a hidden prompt" if "input_tokens" in rose else "prompts being cut"
        return f"{prompt}, a new tokenizer or another model"
    if "truncated" in rose:
        return None
    if "pile_up" in moved:
        return "a limit on how long some replies may run"
    if "stray_text" in moved:
        return "a fault in sampling or decoding"
    if "logprob" in moved:
        return "other weights: another quantisation, or another model"
    if "flips" in moved and not accuracy:
        return "another model under the same name"
    if abs(tokens) >= _EFFORT and "token_profile" in moved:
        return None  # an uneven change in length fits effort, routing and other weights alike
    if abs(tokens) >= _EFFORT and accuracy * tokens >= 0:
        return f"{'higher' if tokens > 0 else 'lower'} reasoning effort"
    # A fall in every reply's length swells the tail too, but by less than a quarter as much.
    sizes = {effect.signal: effect.change for effect in effects}
    if not identity and sizes.get("short_replies", 0) > abs(sizes.get("output_tokens", 0)) / 4:
        return "some of the requests being served by a smaller model, or with less effort"
    return "another model under the same name" if identity else None
