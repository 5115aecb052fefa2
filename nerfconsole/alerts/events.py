"""Alerts on incidents, on findings, and on scheduled runs that keep failing."""

import re
import shlex
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from nerfconsole.alerts.channels import channel_names, send
from nerfconsole.config import Config
from nerfconsole.documents.blocks import Line, Private, plain
from nerfconsole.documents.disclosure import Disclosure, disclosed
from nerfconsole.errors import NerfError
from nerfconsole.records import (
    ALARMS,
    FINDING_NAMES,
    SURVEY,
    Finding,
    Outcome,
    Run,
    RunKind,
    RunStatus,
    State,
    Verdict,
)
from nerfconsole.runner.exposure import public_error, public_parts
from nerfconsole.store import alerts
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import accepts
from nerfconsole.store.runs import series_runs
from nerfconsole.store.samples import commonest_error
from nerfconsole.store.series import current_verdict, get_series
from nerfconsole.text import one_line, some
from nerfconsole.verdicts.wording import clause, period

RETRY_FOR = timedelta(days=7)
_FAILURES_IN_A_ROW = 2
_FLICKER = timedelta(days=7)  # a finding that returns sooner is the same one
_LOCK_SECONDS = 120
_LONGEST_TEXT = 1500
_SAYS_DEGRADED = re.compile(rf": {State.DEGRADED}( \(provisional\))?\. ")

_ENDINGS: dict[alerts.Kind, str] = {
    "recovered": "has recovered: its runs are back in the baseline's band.",
    "withdrawn": "is no longer under an alarm: the evidence did not bear it out.",
    "accepted": "is no longer under an alarm: its present behaviour is the new baseline.",
}


def raise_alerts(store: Store, config: Config, run: Run, *, scheduled: bool = False) -> list[str]:
    """Stores and sends what `run` calls for. Never raises: returns warnings for the user."""

    def notice(now: datetime) -> None:
        if run.kind is RunKind.WATCH and (verdict := current_verdict(store, run.series)):
            announced = _notice_incident(store, config, run, verdict, now)
            _notice_findings(store, config, run, verdict, now, announce=not announced)
            _notice_facts(store, config, run, verdict, now)
        if scheduled and (run.kind is RunKind.WATCH or run.label == SURVEY):
            _notice_failure(store, config, run.model, _failure(store, config, run), now)

    return raise_noticed(store, config, notice)


def raise_failure(store: Store, config: Config, model: str, error: str) -> list[str]:
    """As `raise_alerts`, for a scheduled run that failed before it could begin."""
    return raise_noticed(
        store, config, lambda now: _notice_failure(store, config, model, error, now)
    )


def raise_noticed(store: Store, config: Config, notice: Callable[[datetime], None]) -> list[str]:
    """Stores the alerts that `notice` adds, and sends all that are owed. Returns warnings."""
    try:
        # Runs of several models may end together, and each would send what is owed.
        with store.home.lock("alerts", _LOCK_SECONDS):
            now = datetime.now(UTC)
            with store.transaction():
                notice(now)
            return _deliver(store, config, now)
    except Exception as error:
        cause = str(error) if isinstance(error, NerfError) else type(error).__name__
        return [f"Alerts could not be checked ({one_line(cause)}). The next run tries again."]


def _notice_incident(
    store: Store, config: Config, run: Run, verdict: Verdict, now: datetime
) -> bool:
    """Returns whether it announced an alarm, and with it the findings."""
    incident = verdict.incident
    alarm = incident.alarm_run if incident and not incident.ended else None
    prefix = f"series {run.series} "
    last = alerts.latest_alert(store, run.model, prefix)

    def add(kind: alerts.Kind, text: str) -> None:
        # After `accept --undo`, one run can open its incident a second time.
        key = f"{prefix}run {run.number} {kind} after {last.id if last else 0}"
        alerts.add_alert(store, run.model, key, kind, now, text, channel_names(config.alerts))

    announced = last is not None and last.kind in ("opened", "worsened")
    if last and announced and (ending := _ending(store, run, verdict, last, alarm)):
        add(ending, f"{run.model} {_ENDINGS[ending]}")
        announced = False
    if alarm is None or verdict.state not in ALARMS:
        return False
    if (
        last
        and announced
        and (verdict.state is not State.DEGRADED or _SAYS_DEGRADED.search(last.text))
    ):
        return False
    parts: list[Line] = [f"{run.model}: {verdict.label}. {verdict.headline}"]
    for change in verdict.changes:
        text = f"{period(change)}, {clause(change, past=change.until is not None)}."
        parts.append(Private(text, "name") if change.probe else text)
    parts += [caveat.text for caveat in verdict.caveats if caveat.leads]
    if verdict.lead and verdict.lead.items:
        parts.append(Private(f"Items that moved most: {some(verdict.lead.items)}.", "name"))
    parts += map(_finding_line, verdict.findings)
    add("worsened" if announced else "opened", _public(store, run, parts))
    return True


def _notice_findings(
    store: Store, config: Config, run: Run, verdict: Verdict, now: datetime, *, announce: bool
) -> None:
    findings: dict[str, Finding] = {finding.kind: finding for finding in verdict.findings}
    for kind in FINDING_NAMES:
        key, finding = f"finding {run.series} {kind}", findings.get(kind)
        known = alerts.finding_is_known(store, run.model, key, run.started_at - _FLICKER)
        if finding and announce and not known:
            text = _public(store, run, [f"{run.model}:", _finding_line(finding)])
            channels = channel_names(config.alerts)
            alerts.add_alert(
                store, run.model, f"{key} run {run.number}", "finding", now, text, channels
            )
        alerts.track_finding(store, run.model, key, run.started_at, stands=finding is not None)


def _notice_facts(store: Store, config: Config, run: Run, verdict: Verdict, now: datetime) -> None:
    """Another snapshot or weights file is certain, so it is told at once."""
    for fact in verdict.facts:
        if fact.is_new_model and fact.run == run.number:
            text = _public(store, run, [f"{run.model}: the {fact.text}."])
            key, channels = f"fact {fact.kind} run {run.number}", channel_names(config.alerts)
            alerts.add_alert(store, run.model, key, "fact", now, text, channels)


def _finding_line(finding: Finding) -> Line:
    return Private(finding.sentence, "text", finding.text)


def _public(store: Store, run: Run, parts: list[Line]) -> str:
    """An alert leaves the machine, so it says of a private panel only what a report would."""
    shown = public_parts(store, get_series(store, run.series))
    text = " ".join(filter(None, map(plain, disclosed(parts, Disclosure(shown)))))
    step = f"For the evidence: nerfconsole export --model {shlex.quote(run.model)} report.html"
    return f"{one_line(text, _LONGEST_TEXT)} {step}"


def _ending(
    store: Store, run: Run, verdict: Verdict, opened: alerts.Alert, alarm: int | None
) -> alerts.Kind | None:
    """How the incident that was announced has ended, if it has."""
    announced_at = int(opened.key.split()[3])
    if alarm is not None and alarm <= announced_at:
        return None
    accepted = accepts(store, run.series)
    for later in series_runs(store, run.series, last=run.number - announced_at + 1):
        incident = later.verdict.incident if later.verdict else None
        if later.number > announced_at and incident and incident.ended:
            return incident.ended
        if later.number >= announced_at and later.id in accepted:
            return "accepted"
    if alarm is not None:
        return None  # the same incident, which a regrade has dated differently
    return (verdict.incident and verdict.incident.ended) or "withdrawn"


def _failure(store: Store, config: Config, run: Run) -> str | None:
    if run.status is RunStatus.STOPPED:
        error = run.error or "It was stopped."
    elif run.summary.outcomes[Outcome.ERROR] == run.summary.samples:
        error = commonest_error(store, run.id) or "No request was answered."
    else:
        return None
    return public_error(store, config.models.get(run.model), run, error)


def _notice_failure(
    store: Store, config: Config, model: str, error: str | None, now: datetime
) -> None:
    if error is None:
        alerts.clear_failed_runs(store, model)
        return
    alerts.add_failed_run(store, model, now, error)
    failed = alerts.failed_runs(store, model)
    if len(failed) >= _FAILURES_IN_A_ROW:
        text = one_line(
            f"{model}: the last {len(failed)} scheduled runs failed. {error}", _LONGEST_TEXT
        )
        key = f"failing {failed[0].isoformat()}"
        alerts.add_alert(store, model, key, "failing", now, text, channel_names(config.alerts))


def _deliver(store: Store, config: Config, now: datetime) -> list[str]:
    """Sends all that is owed, oldest first. A channel that fails once is left until next time."""
    broken: dict[str, str] = {}
    for alert in alerts.undelivered_alerts(store, now - RETRY_FOR):
        owed = [name for name in channel_names(config.alerts) if name in alert.failures]
        for channel in owed:
            if channel not in broken and (failure := send(channel, config.alerts, alert)):
                broken[channel] = failure
        alerts.set_failures(store, alert.id, {c: broken[c] for c in owed if c in broken})
    return [
        f"An alert did not reach the {channel}: {failure}. The next run tries again."
        for channel, failure in broken.items()
    ]
