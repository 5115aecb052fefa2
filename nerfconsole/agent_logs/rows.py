"""Each agent's stored row, for the main screen. Reading one does no analysis."""

from datetime import timedelta

import msgspec
from msgspec import Struct

from nerfconsole.agent_logs.records import LogFinding, Timeline
from nerfconsole.store.agent_logs import stored_rows
from nerfconsole.store.connection import Store

_RECENT = timedelta(days=30)  # before the agent's last reply


class AgentRow(Struct, frozen=True):
    timeline: Timeline  # with local dates
    findings: list[LogFinding]  # the latest first

    @property
    def news(self) -> list[LogFinding]:
        """The recent findings, warnings first. Clients are updated too often for that to be one."""
        since = self.timeline.days[-1].date - _RECENT
        recent = (f for f in self.findings if f.date >= since and f.kind != "client")
        return sorted(recent, key=lambda finding: not finding.warning)

    @property
    def warnings(self) -> list[str]:
        """Short titles, such as "thinks less"."""
        return list(dict.fromkeys(finding.title for finding in self.news if finding.warning))


def agent_rows(store: Store) -> list[AgentRow]:
    """Empty unless the user has agreed."""
    return [msgspec.json.decode(row, type=AgentRow) for row in stored_rows(store)]
