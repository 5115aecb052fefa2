"""The record of the installed daily run, and when it is due. Asks no scheduler."""

import os
import zlib
from datetime import UTC, datetime, time, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from nerfconsole.config import Home
from nerfconsole.store.agent_logs import agreement
from nerfconsole.store.alerts import failed_runs
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import run_starts

SchedulerName = Literal["systemd", "cron", "launchd", "schtasks"]

LOG_FILE = "scheduled.log"
_DAYS_CHECKED = 7
_GRACE = timedelta(minutes=30)


class Schedule(Struct, frozen=True, kw_only=True):
    scheduler: SchedulerName
    at: time  # the first of the day, on the machine's clock
    also_at: tuple[time, ...] = ()
    name: str
    command: tuple[str, ...]
    environment: dict[str, str]  # never a key
    log: str
    installed_at: datetime

    @property
    def times(self) -> tuple[time, ...]:
        return (self.at, *self.also_at)


def job_name(home: Home) -> str:
    """Each data folder can have its own schedule."""
    return f"nerfconsole-{zlib.crc32(os.fsencode(home.path.resolve())):08x}"


def plan_file(home: Home) -> Path:
    return home.path / "schedule.json"


def read_plan(home: Home) -> Schedule | None:
    """A record that is damaged, or was copied from another folder, reads as none."""
    try:
        plan = msgspec.json.decode(plan_file(home).read_bytes(), type=Schedule)
    except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    return plan if plan.name == job_name(home) else None


def next_run(plan: Schedule, now: datetime) -> datetime:
    return next(due for due in _dues_around(plan, now) if due > now)


def second_due(plan: Schedule, last_run: datetime) -> datetime:
    """When a model that was last run then has missed two runs."""
    return next_run(plan, next_run(plan, max(last_run, plan.installed_at))) + _GRACE


def missed_runs(store: Store, plan: Schedule, now: datetime) -> list[datetime]:
    """The times in the last week when a run was due, and none began before the next was due."""
    if agreement(store) and not store.home.config().models:
        return []  # it reads coding agents' logs alone, which leaves no run
    last = next_run(plan, now - _GRACE)
    dues = [due for due in _dues_around(plan, now) if due <= last]
    dues = dues[-_DAYS_CHECKED * len(plan.times) - 1 :]
    starts = [*run_starts(store, dues[0]), *failed_runs(store)]
    return [
        due
        for due, following in pairwise(dues)
        if due > plan.installed_at and not any(due <= start < following for start in starts)
    ]


def _dues_around(plan: Schedule, now: datetime) -> list[datetime]:
    """In order, from over a week ago until tomorrow."""
    today = now.astimezone().date()
    days = (today + timedelta(days=offset) for offset in range(-_DAYS_CHECKED - 1, 2))
    return sorted(datetime.combine(day, at).astimezone(UTC) for day in days for at in plan.times)
