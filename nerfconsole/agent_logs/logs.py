"""Reads agents' logs and says what they show. Nothing is sent."""

import time
from datetime import UTC
from pathlib import Path

import msgspec
from msgspec.structs import replace

from nerfconsole import __version__
from nerfconsole.agent_logs.files import read_new
from nerfconsole.agent_logs.records import LogSummary
from nerfconsole.records import Progress
from nerfconsole.store.agent_logs import cache_summary, cached_summary, log_events, log_readings
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, date, listed

LIMIT = (
    "Logs show what changed and when. They cannot show that answers got worse, because your work"
    " differs from day to day: a panel can."
)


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
