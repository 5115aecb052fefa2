"""Judges a series and stores its verdicts."""

import dataclasses
from collections.abc import Collection, Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from nerfconsole.errors import InputError
from nerfconsole.records import ALARMS, Outcome, Run, RunStatus, Series, State, Verdict
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import accepts, add_accept, flags
from nerfconsole.store.runs import series_runs, set_run_verdicts
from nerfconsole.store.series import get_series, record_rule, set_current_verdict
from nerfconsole.text import counted
from nerfconsole.verdicts.history import load_history
from nerfconsole.verdicts.marks import path_marks
from nerfconsole.verdicts.phrases import date
from nerfconsole.verdicts.replay import Moment, Replay
from nerfconsole.verdicts.rule import Rule
from nerfconsole.verdicts.signals import RULE, measures, tracks_of
from nerfconsole.verdicts.stable import no_baseline
from nerfconsole.verdicts.wording import Explainer, after_unusable


def judge_series(store: Store, series_id: int, *, restate: bool = False) -> Verdict:
    """Gives each ended run without one its verdict as it stood, and returns the current verdict.

    `restate` replaces the stored verdicts too, for when grades changed or older runs arrived.
    """
    with store.transaction():
        series = get_series(store, series_id)
        rule = _rule_of(series)
        if series.rule is None:
            record_rule(store, series.id, msgspec.to_builtins(rule))
        runs = _ended_runs(store, series_id)
        wanted = {run.id for run in runs if restate or run.verdict is None}
        verdicts = _verdicts(store, series, rule, runs, wanted)
        if flagged := flags(store, series_id):
            without = _verdicts(store, series, rule, runs, wanted, flagged)
            verdicts = {
                run: _with_unflagged(verdict, without[run], len(flagged))
                for run, verdict in verdicts.items()
            }
        current = verdicts[None]
        set_run_verdicts(store, ((run, each) for run, each in verdicts.items() if run is not None))
        set_current_verdict(store, series_id, current)
        return current


def what_if(store: Store, series_id: int, excluded_as: Outcome) -> Verdict:
    """The current verdict if accuracy counted every excluded sample so. Stores nothing."""
    series, runs = get_series(store, series_id), _ended_runs(store, series_id)
    return _verdicts(store, series, _rule_of(series), runs, (), excluded_as=excluded_as)[None]


def accept(store: Store, series_id: int, now: datetime) -> Verdict | None:
    """Takes the present behaviour as the new baseline. Returns the verdict, if anything moved."""
    with store.transaction():
        if not can_accept(judge_series(store, series_id)):
            return None
        add_accept(store, _ended_runs(store, series_id)[-1].id, now)
        return judge_series(store, series_id)


def acceptance(name: str, verdict: Verdict | None) -> str:
    """What `accept` did, in words, from what it returned."""
    if verdict is None or verdict.since is None:
        return "Nothing has moved, so the baseline stays."
    return f"{name} has a new baseline: its runs from {date(verdict.since)} on."


def can_accept(verdict: Verdict) -> bool:
    return verdict.state in ALARMS or verdict.state is State.WATCH


def _ended_runs(store: Store, series_id: int) -> list[Run]:
    return [run for run in series_runs(store, series_id) if run.status is not RunStatus.RUNNING]


def _rule_of(series: Series) -> Rule:
    if series.rule is None:
        return RULE
    try:
        rule = msgspec.convert(series.rule, Rule)
    except msgspec.ValidationError as error:
        raise InputError(
            f"The rule recorded for '{series.model}' cannot be read: {error}.\n"
            "Upgrade nerfconsole, or import its samples without the rule."
        ) from None
    if rule.version > RULE.version:
        raise InputError(
            f"'{series.model}' is judged by rule {rule.version}, from a newer nerfconsole.\n"
            "Upgrade nerfconsole to judge it."
        )
    return replace(rule, limits=RULE.limits | rule.limits)


def _verdicts(
    store: Store,
    series: Series,
    rule: Rule,
    runs: Sequence[Run],
    wanted: Collection[int],
    without: Collection[str] = (),
    excluded_as: Outcome | None = None,
) -> dict[int | None, Verdict]:
    """The wanted runs' verdicts by id, and the current verdict under None."""
    usable = [run for run in runs if run.usable]
    replay = None
    if usable:
        history = load_history(store, usable, measures(), without)
        history = dataclasses.replace(history, excluded_as=excluded_as)
        replay = Replay(rule, tracks_of(history, rule), history.seconds)
    explainer, accepted = Explainer(usable, path_marks(usable)), accepts(store, series.id)
    moment: Moment | None = None

    def verdict_after(run: Run | None) -> Verdict:
        verdict = explainer.verdict(moment) if moment else no_baseline(0)
        if run and not run.usable:
            verdict = after_unusable(verdict, run)
        return replace(verdict, method=rule.version)

    verdicts: dict[int | None, Verdict] = {}
    for run in runs:
        if replay and run.usable:
            moment = replay.advance()
        elif moment:
            moment = moment.later()
        if run.id in wanted:
            verdicts[run.id] = verdict_after(run)
        if replay and moment and run.id in accepted:
            moment = replay.accept()
    return verdicts | {None: verdict_after(runs[-1] if runs else None)}


def _with_unflagged(verdict: Verdict, unflagged: Verdict, flagged: int) -> Verdict:
    if unflagged.state is not verdict.state:
        verdict = verdict.with_notice(
            f"Without the {counted(flagged, 'flagged item')}, the verdict is {unflagged.state}.",
            f"{unflagged.state} without flagged items",
        )
    return replace(verdict, unflagged=unflagged)
