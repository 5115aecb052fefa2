"""What agents' logs show."""

from datetime import date
from typing import Literal

from msgspec import Struct

Setting = Literal["model", "effort", "client"]
LogFindingKind = Literal[Setting, "smaller_model", "thinking", "pile_up", "cache", "errors"]


class LogFinding(Struct, frozen=True):
    kind: LogFindingKind
    text: str
    agent: str
    date: date  # in UTC, as are all here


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
    provider: str
    model: str | None
    effort: str | None

    @property
    def watch_command(self) -> str | None:
        """Names in a log hold no character that a shell would act on, but for brackets."""
        effort = f" --effort {self.effort}" if self.effort else ""
        return f"nerfconsole add '{self.provider}/{self.model}'{effort}" if self.model else None


class LogSummary(Struct, frozen=True, kw_only=True):
    conversations: int
    replies: int
    output_tokens: int | None  # of the replies whose count is known
    findings: list[LogFinding]  # the latest first
    timelines: list[Timeline]
    skipped_lines: int = 0
