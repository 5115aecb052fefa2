"""A Task Scheduler task, for Windows. A task cannot set variables, so it runs a small launcher."""

import re
import subprocess
import tempfile
from html import escape
from pathlib import Path

from msgspec.structs import replace

from nerfconsole.config import HOME_VARIABLE
from nerfconsole.errors import InputError
from nerfconsole.schedule.base import call, check_call, listing, write_files
from nerfconsole.schedule.timetable import Schedule, next_run

_LAUNCHER = """\
import os
import subprocess

with open({log!r}, "ab") as log:
    status = subprocess.call(
        {command!r},
        env=os.environ | {environment!r},
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
raise SystemExit(status)
"""

_TRIGGER = """\
    <CalendarTrigger>
      <StartBoundary>{start:%Y-%m-%dT%H:%M:%S}</StartBoundary>
      <ScheduleByDay><DaysInterval>1</DaysInterval></ScheduleByDay>
    </CalendarTrigger>
"""

_TASK = """\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>nerfconsole's daily run</Description></RegistrationInfo>
  <Triggers>
{triggers}\
  </Triggers>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
  </Settings>
  <Actions>
    <Exec>
      <Command>"{program}"</Command>
      <Arguments>{arguments}</Arguments>
    </Exec>
  </Actions>
</Task>
"""


def preview(plan: Schedule) -> str:
    return f"# task {plan.name}\n{_task(plan)}\n{listing({_launcher_path(plan): _launcher(plan)})}"


def install(plan: Schedule) -> None:
    with tempfile.TemporaryDirectory() as folder:
        task = Path(folder) / "task.xml"
        task.write_text(_task(plan), encoding="utf-16")
        write_files({_launcher_path(plan): _launcher(plan)})
        check_call("schtasks", "/Create", "/F", "/TN", plan.name, "/XML", str(task))


def remove(plan: Schedule) -> None:
    if is_active(plan):
        check_call("schtasks", "/Delete", "/F", "/TN", plan.name)
    _launcher_path(plan).unlink(missing_ok=True)


def is_active(plan: Schedule) -> bool:
    return call("schtasks", "/Query", "/TN", plan.name).returncode == 0


def _launcher_path(plan: Schedule) -> Path:
    return Path(plan.environment[HOME_VARIABLE]) / "scheduled-run.py"


def _launcher(plan: Schedule) -> str:
    return _LAUNCHER.format(log=plan.log, command=list(plan.command), environment=plan.environment)


def _task(plan: Schedule) -> str:
    python = Path(plan.command[0])
    windowless = python.with_name("pythonw.exe")
    program = str(windowless if windowless.exists() else python)
    arguments = subprocess.list2cmdline(["-I", str(_launcher_path(plan))])
    if any(re.search(r"%\w+%", part) for part in (program, arguments)):
        raise InputError("Task Scheduler reads %NAME% in a path as a variable. Rename the folder.")
    starts = (next_run(replace(plan, at=at, also_at=()), plan.installed_at) for at in plan.times)
    return _TASK.format(
        triggers="".join(_TRIGGER.format(start=start.astimezone()) for start in starts),
        program=escape(program, quote=False),
        arguments=escape(arguments, quote=False),
    )
