"""Judges a series and stores its verdicts."""

import dataclasses
from collections.abc import Collection, Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from nerfconsole import __version__
from nerfconsole.errors import InputError
from nerfconsole.records import ALARMS, BASELINE_RUNS, Caveat, Outcome, Run, Series, State, Verdict
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import accepts, flags, set_accept
from nerfconsole.store.panels import series_panel
from nerfconsole.store.runs import clear_run_verdict, series_runs, set_run_verdicts
from nerfconsole.store.series import (
    current_verdict,
    get_series,
    record_rule,
    replace_rule,
    series_before,
    set_current_verdict,
)
from nerfconsole.text import counted, date
from nerfconsole.verdicts.assessment import Assessor, after_unusable
from nerfconsole.verdicts.backends import backends
from nerfconsole.verdicts.carried import carry, changed_settings, end_of, standing_alarm
from nerfconsole.verdicts.caveats import evidence_caveats
from nerfconsole.verdicts.effects import steady_levels
from nerfconsole.verdicts.facts import path_facts
from nerfconsole.verdicts.findings import with_findings
from nerfconsole.verdicts.history import History, load_history
from nerfconsole.verdicts.periods import choosing_runs
from nerfconsole.verdicts.replay import Moment, Replay
from nerfconsole.verdicts.rule import Rule
from nerfconsole.verdicts.signals import RULE, measures
from nerfconsole.verdicts.stray_text import screened
from nerfconsole.verdicts.wording import worded

_WINDOW = 250_000  # samples: eight years of the standard panel


def judge_series(store: Store, series_id: int, *, restate: bool = False) -> Verdict:
    """Gives each ended run without one its verdict as it stood, and returns the current verdict.

    `restate` replaces the stored verdicts too, for when grades changed or older runs arrived.
    """
    with store.transaction():
        series = get_series(store, series_id)
        runs = screened(store, series, _ended_runs(store, series_id))
        rule = _recorded_rule(store, series, runs)
        wanted = {run.id for run in runs if restate or run.verdict is None}
        verdicts = _flag_aware_verdicts(store, series, rule, runs, wanted)
        verdicts |= _carried_verdicts(store, series, runs, verdicts)
        current = _with_lost_incident(verdicts, current_verdict(store, series_id))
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
        set_accept(store, _ended_runs(store, series_id)[-1].id, True, now)
        return judge_series(store, series_id)


def undo_accept(store: Store, series_id: int) -> datetime | None:
    """Takes back the latest accept, and judges the runs since again. Returns when it was made."""
    with store.transaction():
        accepted, runs = accepts(store, series_id), _ended_runs(store, series_id)
        places = [place for place, run in enumerate(runs) if run.id in accepted]
        if not places:
            return None
        last, *later = runs[places[-1] :]
        set_accept(store, last.id, False)
        for run in later:
            clear_run_verdict(store, series_id, run.uid)
        judge_series(store, series_id)
        return accepted[last.id]


def can_accept(verdict: Verdict) -> bool:
    return verdict.state in ALARMS or verdict.state is State.WATCH


def _ended_runs(store: Store, series_id: int) -> list[Run]:
    return [run for run in series_runs(store, series_id) if run.has_ended]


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
    return _completed(rule)


def _completed(rule: Rule) -> Rule:
    """A rule from a bundle may lack even the signals that every history has."""
    always = {name: RULE.limits[name] for name in ("accuracy", "probe", "output_tokens")}
    return replace(rule, limits=always | rule.limits)


def _recorded_rule(store: Store, series: Series, runs: Sequence[Run]) -> Rule:
    """A series that began under an older rule moves to the present one with its next run."""
    rule = _rule_of(series)
    if series.rule is None:
        record_rule(store, series.id, msgspec.to_builtins(rule))
    elif rule.version < RULE.version and any(
        run.verdict is None and run.version == __version__ for run in runs[-1:]
    ):
        rule = RULE
        replace_rule(store, series.id, msgspec.to_builtins(rule))
    return rule


def _carried_verdicts(
    store: Store, series: Series, runs: Sequence[Run], verdicts: dict[int | None, Verdict]
) -> dict[int | None, Verdict]:
    """Those of `verdicts` over which the alarm of the model's series before still stands."""
    earlier = series_before(store, series, runs[0].started_at) if runs else None
    if earlier is None or (alarm := standing_alarm(store, earlier)) is None:
        return {}
    end = end_of(alarm, runs, accepts(store, series.id), same_panel=earlier.panel == series.panel)
    changed = changed_settings(earlier.settings, series.settings)
    numbers: dict[int | None, int] = {run.id: run.number for run in runs}
    carried = {}
    for run, own in verdicts.items():
        # An accept comes after its run's verdict, and before the current one.
        was_standing = run is not None and end is not None and end.ended == "accepted"
        number = numbers.get(run, runs[-1].number)
        if end is None or number < (end.end_run or 0) + was_standing:
            carried[run] = carry(alarm, own, changed)
        elif number == end.end_run and not own.incident:
            how = "the old level is back" if end.ended == "recovered" else "it was accepted"
            text = f"The alarm from before the settings changed has ended: {how}."
            caveat = Caveat(text, f"incident {end.ended}")
            carried[run] = replace(own, incident=end).with_caveats(caveat)
    return carried


def _flag_aware_verdicts(
    store: Store, series: Series, rule: Rule, runs: Sequence[Run], wanted: Collection[int]
) -> dict[int | None, Verdict]:
    verdicts = _verdicts(store, series, rule, runs, wanted)
    if flagged := flags(store, series.id):
        without = _verdicts(store, series, rule, runs, wanted, flagged)
        for run, verdict in verdicts.items():
            verdicts[run] = _with_unflagged(verdict, without[run], len(flagged))
    return verdicts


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
    effort, accepted = str(series.settings.get("effort")), accepts(store, series.id)
    verdicts: dict[int | None, Verdict] = {}
    baseline: list[Run] = []
    forgotten = 0  # usable runs of earlier windows that are no longer in the baseline
    for window in (windows := _windows(runs)):
        usable = [*baseline, *(run for run in window if run.usable)]
        history = dataclasses.replace(
            load_history(store, usable, measures(), without),
            thinking_budget=int(effort) if effort.isdecimal() else None,
            excluded_as=excluded_as,
            choosing_runs=(0, 0) if baseline else choosing_runs(usable),
        )
        walk = _Walk(rule, history, usable, forgotten)
        for run in baseline:
            walk.step(run)
        for run in window:
            walk.step(run)
            if run.id in wanted:
                verdicts[run.id] = walk.verdict(run)
            if run.id in accepted:
                walk.accept()
        if window is not windows[-1]:
            baseline = walk.runs_to_keep(_WINDOW // 2)
            forgotten += len(usable) - len(baseline)
            del history, walk  # before the next are loaded
    current = walk.verdict(runs[-1] if runs else None)
    if moment := walk.moment:
        current = with_findings(current, history, usable, moment.scan, moment.at)
        if worse := backends(store, usable, rule, without):
            current = replace(current, findings=(*current.findings, worse))
        if any(finding.excerpts for finding in current.findings) and _is_withheld(store, series):
            unquoted = tuple(replace(finding, excerpts=()) for finding in current.findings)
            current = replace(current, findings=unquoted)
        current = current.with_caveats(*evidence_caveats(store, history, usable))
        current = replace(current, in_doubt=runs[-1].usable and moment.in_doubt)
    return verdicts | {None: current}


def _windows(runs: Sequence[Run]) -> list[list[Run]]:
    """A huge series is judged a part at a time, so that memory stays bounded."""
    windows: list[list[Run]] = [[]]
    samples = 0
    for run in runs:
        if samples >= _WINDOW and len(windows[-1]) > BASELINE_RUNS:
            windows.append([])
            samples = 0
        windows[-1].append(run)
        samples += run.summary.samples
    return windows


class _Walk:
    """Follows a history run by run, and can give the verdict as it stands after each."""

    def __init__(self, rule: Rule, history: History, usable: list[Run], earlier: int) -> None:
        self._rule, self._history, self._usable, self._earlier = rule, history, usable, earlier
        self._replay = Replay(rule, history, [run.number for run in usable]) if usable else None
        self._facts = sorted(path_facts(usable), key=lambda fact: fact.run)
        self._levels = steady_levels(history, usable)
        self._assessor: Assessor | None = None
        self.moment: Moment | None = None

    def step(self, run: Run) -> None:
        if self._replay and run.usable:
            self.moment = self._replay.advance()
        elif self.moment:
            self.moment = self.moment.later()

    def accept(self) -> None:
        if self._replay and self.moment:
            self.moment = self._replay.accept()

    def verdict(self, run: Run | None) -> Verdict:
        verdict = Verdict(state=State.BASELINE)
        if moment := self.moment:
            if self._assessor is None or self._assessor.scan is not moment.scan:
                self._assessor = Assessor(
                    moment.scan, self._history, self._usable, self._facts, self._levels
                )
            verdict = self._assessor.verdict(moment)
        if run and not run.usable:
            verdict = after_unusable(verdict, run)
        return worded(
            replace(verdict, method=self._rule.version, runs=verdict.runs + self._earlier)
        )

    def runs_to_keep(self, samples: int) -> list[Run]:
        """The latest of the baseline, within so many samples, and all of an open incident."""
        if (moment := self.moment) is None:
            return []
        runs = [self._usable[run] for run in moment.scan.runs[: moment.at + 1]]
        split = moment.baseline if moment.alarms else len(runs)
        fitting = max(samples // max(runs[-1].summary.samples, 1), BASELINE_RUNS)
        return runs[max(split - min(fitting, self._rule.longest_baseline), 0) :]


def _is_withheld(store: Store, series: Series) -> bool:
    panel = series_panel(store, series)
    return panel is not None and any(item.withheld for item in panel.items)


def _with_lost_incident(verdicts: dict[int | None, Verdict], before: Verdict | None) -> Verdict:
    """The current verdict. An incident that new grades, runs or rules undo still gets its word."""
    current, incident = verdicts[None], before.open_incident if before else None
    if incident is None or current.incident:
        return current
    for verdict in verdicts.values():
        if verdict.incident and (verdict.incident.end_run or 0) > incident.alarm_run:
            return current
    notice = (
        f"The alarm of {date(incident.started_at)} no longer stands, now that the history has been"
        " judged again with other grades, runs or thresholds."
    )
    withdrawn = replace(current, incident=replace(incident, ended="withdrawn"))
    return withdrawn.with_caveats(Caveat(notice, "incident withdrawn", leads=True))


def _with_unflagged(verdict: Verdict, unflagged: Verdict, flagged: int) -> Verdict:
    if unflagged.state is not verdict.state:
        text = f"Without the {counted(flagged, 'flagged item')}, the verdict is {unflagged.state}."
        verdict = verdict.with_caveats(Caveat(text, f"{unflagged.state} without flagged items"))
    return replace(verdict, unflagged=unflagged)
