"""A verdict in words. It reads the record, and nothing of how the engine came by it."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from nerfconsole.records import ALARMS, BASELINE_RUNS, Change, Effect, Fact, Outcome, State, Verdict
from nerfconsole.text import counted, date, listed, one_line, percent, short_date, signed, some

if TYPE_CHECKING:
    from nerfconsole.verdicts.signals import Signal

HEADLINE_LENGTH = 80


def worded(verdict: Verdict) -> Verdict:
    """With its headline, account and grounds."""
    latest = {(change.signal, change.probe): change for change in verdict.changes}
    grounds = [reason(_headline_size(verdict, change)) for change in latest.values()]
    if verdict.state is State.BASELINE:
        grounds = [f"{verdict.baseline_runs} of {BASELINE_RUNS} baseline runs"]
    elif verdict.state is State.STABLE:
        grounds = ["no evidence of change"]
    account = " ".join(filter(None, _account(verdict)))
    headline = one_line(_headline(verdict), HEADLINE_LENGTH)
    return replace(verdict, headline=headline, account=account, grounds=tuple(grounds))


def _headline_size(verdict: Verdict, change: Change) -> Change:
    own = (e for e in verdict.effects if (e.signal, e.probe) == (change.signal, change.probe))
    return next(own, change)


def _headline(verdict: Verdict) -> str:
    lead, fact = verdict.lead, fresh_fact(verdict)
    if verdict.state in ALARMS and lead:
        when = f"since {short_date(lead.since)}"
        if lead.until:
            when = f"from {short_date(lead.since)} to {short_date(lead.until)}"
        cause = verdict.cause and f"Fits {verdict.cause}."
        if began_with := new_model_at(verdict, lead):
            cause = _what_is_new(began_with)
        return _fitted(f"{phrase(lead)} {when}{_levels(lead)}.", cause)
    if verdict.state is State.UNRELIABLE:
        why = next(caveat.reason for caveat in reversed(verdict.caveats) if caveat.leads)
        return f"No verdict: {why}."
    if fact:
        return f"{_what_is_new(fact).removesuffix('.')} on {short_date(fact.time)}."
    if verdict.state is State.WATCH:
        if lead is None:
            return "Something may have moved. Not proven yet."
        if not _signal(lead.signal).can_alarm:
            return f"{phrase(lead)} since {short_date(lead.since)}{_levels(lead)}."
        when = "in the last run" if lead.run_count == 1 else f"since {short_date(lead.since)}"
        return _fitted(f"{phrase(lead)} {when}{_levels(lead)}.", "Not proven yet.")
    if verdict.state is State.BASELINE or verdict.since is None:
        return f"Learning what is normal: {verdict.baseline_runs} of {BASELINE_RUNS} runs."
    hidden = verdict.hidden_drop
    blind = hidden and f"A drop of up to {100 * hidden:.0f} points could be missed."
    return _fitted(f"No change seen since {short_date(verdict.since)}.", blind or None)


def _fitted(headline: str, more: str | None) -> str:
    return f"{headline} {more}" if more and len(headline + more) < HEADLINE_LENGTH else headline


def _levels(change: Change) -> str:
    if change.unit == "ratio":
        return f": {size(change)}{' in tokens' if change.signal == 'output_tokens' else ''}"
    if change.signal == "accuracy" or change.signal in Outcome.__members__.values():
        return f": {percent(change.before)} → {percent(change.after)}"
    return ""


def _what_is_new(fact: Fact) -> str:
    return "The weights changed." if fact.kind == "digest" else "A new snapshot answered."


def fresh_fact(verdict: Verdict) -> Fact | None:
    """A new snapshot or weights file that too few runs have met for a verdict on it."""
    return next((f for f in reversed(verdict.facts) if f.is_new_model and f.fresh), None)


def new_model_at(verdict: Verdict, change: Change) -> Fact | None:
    """A new snapshot or weights file that came as the change began."""
    near = (fact for fact in verdict.facts if abs(fact.run - change.runs[0]) <= 1)
    return next((fact for fact in near if fact.is_new_model), None)


def _account(verdict: Verdict) -> Iterator[str | None]:
    lead = verdict.lead
    fact = new_model_at(verdict, lead) if lead and verdict.state in ALARMS else None
    if not fact and (fresh := fresh_fact(verdict)):
        yield f"The {fresh.text} on {date(fresh.time)}."
    if verdict.state is State.BASELINE:
        missing = counted(BASELINE_RUNS - verdict.baseline_runs, "more usable run")
        yield f"Building the baseline: {missing} needed before a change can be seen."
    elif verdict.state is State.STABLE and verdict.since:
        since = f"{date(verdict.since)} ({verdict.baseline_runs:,} runs)"
        yield f"No evidence of change since {since}."
        yield blind_spot(verdict)
    elif verdict.state is State.WATCH:
        clauses = listed([clause(change) for change in verdict.changes])
        when = period(lead) if lead and lead.run_count > 1 else "In the last run"
        yield f"{when}, {clauses or 'something may have moved'}."
    elif lead and verdict.state in ALARMS:
        yield from stretches(verdict.changes)
        for turned, items in (("wrong", verdict.turned_wrong), ("right", verdict.turned_right)):
            yield f"Turned {turned}: {some(items)}." if items else None
        if resized := resized_items(verdict):
            yield f"Changed most in length: {some(resized)}."
        if verdict.state is State.CHANGED:
            yield _unproven(verdict.effect_on("accuracy"))
        yield f"The {fact.text} when this began." if fact else None
        yield verdict.cause and f"That pattern fits {verdict.cause}."
        if lead.confirmed:
            later = clause(lead.confirmed, past=lead.until is not None)
            yield f"In the runs after the alarm alone, {later}."


def resized_items(verdict: Verdict) -> list[str]:
    uneven = (c for c in verdict.changes if c.signal in ("token_profile", "item_lengths"))
    return [item for change in uneven for item in change.items]


def blind_spot(verdict: Verdict) -> str | None:
    """What a `stable` could have missed."""
    accuracy = verdict.effect_on("accuracy")
    if verdict.state is State.UNRELIABLE or verdict.hidden_drop is None or accuracy is None:
        return None
    when = "last run" if accuracy.run_count == 1 else f"last {accuracy.run_count} runs"
    return f"A drop of up to {100 * verdict.hidden_drop:.1f} points could still hide in the {when}."


def stretches(changes: Sequence[Change]) -> Iterator[str]:
    """A sentence for each stretch of runs, in the order in which the changes first name it."""
    for runs in dict.fromkeys(change.runs for change in changes):
        own = [change for change in changes if change.runs == runs]
        clauses = [clause(change, past=change.until is not None) for change in own]
        yield f"{period(own[0])}, {listed(clauses)}."


def _unproven(accuracy: Change | None) -> str:
    if accuracy is None:
        return "Accuracy cannot be measured in these runs."
    if accuracy.is_clear and accuracy.change < 0:
        return f"In the same runs {clause(accuracy)}, which is short of an alarm."
    return "No loss of accuracy is proven."


def period(change: Change) -> str:
    """Such as "Since 14 Dec 2026 (9 runs)"."""
    began, count = date(change.since), counted(change.run_count, "run")
    if change.until is None:
        return f"Since {began} ({count})"
    ended = date(change.until)
    return f"On {began} ({count})" if began == ended else f"From {began} to {ended} ({count})"


def phrase(effect: Effect) -> str:
    """Such as "Less accurate"."""
    fell, rose = _signal("probe" if effect.probe else effect.signal).headlines
    return (rose if effect.change > 0 else fell) or rose or fell


def clause(effect: Effect, *, past: bool = False) -> str:
    """Such as "accuracy is down 8.1 points (95%: 3.9 to 12.3)"."""
    sign = -1 if effect.change < 0 and effect.unit != "size" else 1
    signal = _signal(effect.signal)
    # A verb is written "[is|was]".
    words = re.sub(r"\[(\w+)\|(\w+)\]", r"\2" if past else r"\1", signal.words).format(
        title=signal_name(effect),
        direction=signal.directions[sign > 0],
        size=_number(effect, sign * effect.change).removeprefix("+"),
    )
    if effect.low is None or effect.high is None:
        return words
    ends = sorted((sign * effect.low, sign * effect.high))
    low, high = (_number(effect, end).removeprefix("+") for end in ends)
    return f"{words} (95%: {low} to {high})"


def reason(effect: Effect) -> str:
    """Such as "accuracy −8.1 points"."""
    name = signal_name(effect).removeprefix("the share of ")
    if effect.unit == "size":
        return f"{name} moved {size(effect).removeprefix('+')}"
    return f"{name} {size(effect)}"


def signal_name(effect: Effect) -> str:
    name = _signal(effect.signal).title
    return name if effect.probe is None else f"{name} on {one_line(effect.probe, 40) or 'no probe'}"


def size(effect: Effect) -> str:
    """Such as "−8.1 points" or "+35%"."""
    return _number(effect, effect.change) + (" points" if effect.unit == "points" else "")


def interval(effect: Effect) -> str:
    """Such as "−12.3 to −3.9"."""
    if effect.low is None or effect.high is None:
        return "no interval"
    return f"{_number(effect, effect.low)} to {_number(effect, effect.high)}"


def level(effect: Effect, value: float | None) -> str:
    """A change's `before` or `after`."""
    if effect.unit == "points" or value is None:
        return percent(value)
    return f"{value:,.0f}" if value >= 10 else f"{value:.2f}"


def _number(effect: Effect, value: float) -> str:
    if effect.unit == "points":
        return signed(100 * value)
    return signed(value, ",.0%" if effect.unit == "ratio" else ".2f")


def _signal(name: str) -> "Signal":
    # Imported here because it loads numpy, which a stored verdict's figures should not wait for.
    from nerfconsole.verdicts.signals import signal_named

    return signal_named(name)
