"""What agents' logs show, and each agent's stored row for the main screen."""

from datetime import date, datetime, timedelta
from typing import Literal

import msgspec
from msgspec import Struct

from nerfconsole.store.agent_logs import stored_rows
from nerfconsole.store.connection import Store

Setting = Literal["model", "effort", "client"]
LogFindingKind = Literal[
    Setting,
    "smaller_model",
    "thinking",
    "pile_up",
    "cache",
    "errors",
    "context_window",
    "cache_life",
    "quota",
]
_RECENT = timedelta(days=30)  # before the agent's last reply


class LogFinding(Struct, frozen=True):
    kind: LogFindingKind
    text: str
    agent: str
    date: date  # local or in UTC, as was asked of the summary that holds it
    title: str  # a few words to follow the agent's name, such as "thinks less"
    subject: str  # with the title, tells it from others while its date and figures move
    warning: bool = True  # false for a change that takes nothing from the user


class LogDay(Struct, frozen=True):
    date: date
    replies: int
    thinking: float | None  # the share of replies with any
    output_tokens: float | None  # the mean of a reply
    cache_misses: float | None  # the share of the prompts that should have been cached


class SettingChange(Struct, frozen=True):
    date: date
    setting: Setting
    before: str
    after: str


class Timeline(Struct, frozen=True):
    """One agent's days with replies, oldest first, and how it is usually run now."""

    agent: str
    days: list[LogDay]
    changes: list[SettingChange]
    provider: str | None  # that can run it on a panel
    model: str | None
    effort: str | None
    client: str | None
    last_reply: datetime

    @property
    def watch_command(self) -> str | None:
        """Names in a log hold no character that a shell would act on, but for brackets."""
        effort = f" --effort {self.effort}" if self.effort else ""
        command = f"nerfconsole add '{self.provider}/{self.model}'{effort}"
        return command if self.provider and self.model else None


class LogSummary(Struct, frozen=True, kw_only=True):
    conversations: int
    replies: int
    output_tokens: int | None  # of the replies whose count is known
    findings: list[LogFinding]  # the latest first
    timelines: list[Timeline]
    skipped_lines: int = 0
    unread_files: int = 0  # locked or damaged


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
