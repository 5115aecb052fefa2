"""A launchd agent, for macOS."""

import os
import plistlib
import sys
from pathlib import Path

from nerfconsole.schedule.base import call, check_call, listing, write_files
from nerfconsole.schedule.timetable import Schedule


def preview(plan: Schedule) -> str:
    return listing({_path(plan): _agent(plan)})


def install(plan: Schedule) -> None:
    remove(plan)
    write_files({_path(plan): _agent(plan)})
    check_call("launchctl", "bootstrap", _domain(), str(_path(plan)))


def remove(plan: Schedule) -> None:
    if is_active(plan):
        check_call("launchctl", "bootout", f"{_domain()}/{plan.name}")
    _path(plan).unlink(missing_ok=True)


def is_active(plan: Schedule) -> bool:
    return call("launchctl", "print", f"{_domain()}/{plan.name}").returncode == 0


def _domain() -> str:
    if sys.platform == "win32":  # has no user ids
        return "gui"
    return f"gui/{os.getuid()}"


def _path(plan: Schedule) -> Path:
    return Path.home() / "Library/LaunchAgents" / f"{plan.name}.plist"


def _agent(plan: Schedule) -> str:
    agent = {
        "Label": plan.name,
        "ProgramArguments": plan.command,
        "EnvironmentVariables": plan.environment,
        "StartCalendarInterval": [{"Hour": at.hour, "Minute": at.minute} for at in plan.times],
        "StandardOutPath": plan.log,
        "StandardErrorPath": plan.log,
    }
    return plistlib.dumps(agent, sort_keys=False).decode()
