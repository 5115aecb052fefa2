"""Reads agents' logs, says what they show, and alerts on what is new. No log is sent anywhere."""

import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from msgspec.structs import replace

from nerfconsole import __version__
from nerfconsole.agent_logs.files import NoLogsError, read_new
from nerfconsole.agent_logs.records import AgentRow, LogFinding, LogSummary
from nerfconsole.alerts.channels import channel_names
from nerfconsole.alerts.events import raise_noticed
from nerfconsole.config import Config
from nerfconsole.records import Progress
from nerfconsole.store.agent_logs import (
    agreement,
    alert_subject,
    cache_summary,
    cached_summary,
    log_events,
    log_readings,
    save_row,
)
from nerfconsole.store.alerts import add_alert, latest_alert
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, date, listed

LIMIT = (
    "Logs show what changed and when. They cannot show that answers got worse, because your work"
    " differs from day to day: a panel can."
)
_FLICKER = timedelta(days=7)


def read_logs(
    store: Store, path: Path | None = None, progress: Progress | None = None, *, utc: bool = False
) -> LogSummary:
    """Of `path`, or else of each agent's own folder. Raises NoLogsError if no log is there."""
    with store.home.lock("logs"):
        sources = read_new(store, path, progress)
        zone = (("UTC", "UTC"), 0) if utc else (time.tzname, time.timezone)
        key = f"{__version__} {sources.keys} {zone}"
        if cached := cached_summary(store, key):
            summary = msgspec.json.decode(cached, type=LogSummary)
        else:
            # Imported here because a call that finds nothing new should not wait for numpy.
            from nerfconsole.agent_logs.findings import summarise

            readings = log_readings(store, sources.keys)
            summary = summarise(log_events(store, sources.keys), readings, UTC if utc else None)
            cache_summary(store, key, summary)
    return replace(summary, skipped_lines=sources.skipped, unread_files=sources.unread)


def headline(summary: LogSummary) -> str:
    days = [day.date for timeline in summary.timelines for day in timeline.days]
    skipped = ""
    if summary.skipped_lines:
        skipped = f" Skipped {counted(summary.skipped_lines, 'line')}: cut, unknown or huge."
    if summary.unread_files:
        skipped += f" Could not read {counted(summary.unread_files, 'file')}: locked or damaged."
    if not days:
        return f"The logs hold no reply{' that can be read' if skipped else ''}.{skipped}"
    agents = listed([timeline.agent for timeline in summary.timelines])
    replies = "1 reply" if summary.replies == 1 else f"{summary.replies:,} replies"
    result = (
        counted(len(summary.findings), "finding") if summary.findings else "No change was found"
    )
    return (
        f"{result} in {replies} of {agents}, over {counted(summary.conversations, 'conversation')}"
        f" from {date(min(days))} to {date(max(days))}.{skipped}"
    )


def refresh_agents(store: Store, config: Config, progress: Progress | None = None) -> list[str]:
    """Reads only what is new, and nothing without the agreement. Returns warnings for the user."""
    if not agreement(store):
        return []
    try:
        summary = read_logs(store, None, progress)
    except NoLogsError:
        return []
    rows = [
        AgentRow(timeline, [f for f in summary.findings if f.agent == timeline.agent])
        for timeline in summary.timelines
    ]
    for row in rows:
        warning = ", ".join(row.warnings[:2]) or None
        save_row(store, row.timeline.agent, row, warning, datetime.now(UTC))

    def notice(now: datetime) -> None:
        for finding in (finding for row in rows for finding in row.news):
            _announce(store, config, finding, now)

    return raise_noticed(store, config, notice)


def _announce(store: Store, config: Config, finding: LogFinding, now: datetime) -> None:
    """A finding's date moves as the logs grow. It is new only if it began well after its alert."""
    subject, key = alert_subject(store, finding.agent), f"{finding.title} ({finding.subject}) "
    last = latest_alert(store, subject, key)
    if last is None or finding.date > (last.time + _FLICKER).date():
        text = (
            f"{finding.agent}: {finding.title}. {finding.text}"
            " For the evidence: nerfconsole logs --export report.md"
        )
        channels = channel_names(config.alerts)
        add_alert(store, subject, f"{key}{finding.date}", "finding", now, text, channels)
