"""Installs and removes the daily run, through whichever scheduler the system has."""

import os
import shutil
import sys
from collections.abc import Collection
from datetime import UTC, datetime, time
from pathlib import Path

import msgspec

from nerfconsole.config import HOME_VARIABLE, Home
from nerfconsole.errors import InputError
from nerfconsole.schedule import cron, launchd, schtasks, systemd
from nerfconsole.schedule.base import Scheduler
from nerfconsole.schedule.environment import carried_variables
from nerfconsole.schedule.timetable import (
    LOG_FILE,
    Schedule,
    SchedulerName,
    job_name,
    plan_file,
    read_plan,
)

SCHEDULERS: dict[SchedulerName, Scheduler] = {
    "systemd": systemd,
    "cron": cron,
    "launchd": launchd,
    "schtasks": schtasks,
}
DEFAULT_TIME = time(9)
_MOST_TIMES = 24


def propose(
    home: Home, times: Collection[time] = (), scheduler: SchedulerName | None = None
) -> Schedule:
    """What would be installed. Whatever is not given stays as it is installed now."""
    installed = read_plan(home)
    scheduler = scheduler or (installed.scheduler if installed else _usual_scheduler())
    first, *later = sorted(set(times or (installed.times if installed else [DEFAULT_TIME])))
    if len(later) >= _MOST_TIMES:
        raise InputError(f"A schedule takes up to {_MOST_TIMES} times a day. Give fewer.")
    plan = Schedule(
        scheduler=scheduler,
        at=first,
        also_at=tuple(later),
        name=job_name(home),
        # -P keeps a folder named nerfconsole in the working directory from being imported.
        command=(sys.executable, "-P", "-m", "nerfconsole", "run", "--scheduled"),
        environment={HOME_VARIABLE: str(home.path), **carried_variables(home.config(), scheduler)},
        log=str(home.path / LOG_FILE),
        installed_at=datetime.now(UTC),
    )
    for value in (*plan.command, *plan.environment.values()):
        if not value.isprintable():
            raise InputError(f"A scheduler cannot carry the path {value!r}. Rename the folder.")
    return plan


def preview(plan: Schedule) -> str:
    return SCHEDULERS[plan.scheduler].preview(plan)


def install(home: Home, plan: Schedule) -> None:
    preview(plan)  # refuses what cannot be written, while the old schedule still stands
    installed = read_plan(home)
    home.private_file(LOG_FILE)
    SCHEDULERS[plan.scheduler].install(plan)
    home.private_file(plan_file(home).name).write_bytes(msgspec.json.encode(plan))
    if installed and installed.scheduler != plan.scheduler:
        SCHEDULERS[installed.scheduler].remove(installed)


def remove(home: Home, scheduler: SchedulerName | None = None) -> bool:
    """Whether there was one. Naming the scheduler finds a schedule whose record is lost."""
    plan = read_plan(home)
    recorded = plan is not None and scheduler in (None, plan.scheduler)
    if scheduler and not recorded:
        plan = propose(home, scheduler=scheduler)
    if plan is None:
        return False
    existed = recorded or is_active(plan)
    SCHEDULERS[plan.scheduler].remove(plan)
    if recorded:
        plan_file(home).unlink()
    return existed


def is_active(plan: Schedule) -> bool:
    """Asks the scheduler, since the user may have removed the job there."""
    return SCHEDULERS[plan.scheduler].is_active(plan)


def _usual_scheduler() -> SchedulerName:
    native: dict[str, SchedulerName] = {"darwin": "launchd", "win32": "schtasks"}
    if sys.platform in native:
        return native[sys.platform]
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    has_user_manager = runtime is not None and Path(runtime, "systemd").is_dir()
    if shutil.which("systemctl") and (has_user_manager or not shutil.which("crontab")):
        return "systemd"
    return "cron"
