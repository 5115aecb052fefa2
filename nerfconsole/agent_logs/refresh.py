"""Keeps the agents' rows current, once the user has agreed, and alerts on what is new."""

from datetime import UTC, datetime, timedelta

from nerfconsole.agent_logs.files import NoLogsError
from nerfconsole.agent_logs.logs import read_logs
from nerfconsole.agent_logs.records import AgentRow, LogFinding
from nerfconsole.alerts.channels import channel_names
from nerfconsole.alerts.events import raise_noticed
from nerfconsole.config import Config
from nerfconsole.records import Progress
from nerfconsole.store.agent_logs import agreement, alert_subject, save_row
from nerfconsole.store.alerts import add_alert, latest_alert
from nerfconsole.store.connection import Store

_FLICKER = timedelta(days=7)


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
