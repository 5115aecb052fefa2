"""A systemd user timer."""

import os
from pathlib import Path

from nerfconsole.schedule.base import call, check_call, listing, shell_line, write_files
from nerfconsole.schedule.timetable import Schedule

_SYSTEMCTL = ("systemctl", "--user")


def preview(plan: Schedule) -> str:
    return listing(_units(plan))


def install(plan: Schedule) -> None:
    check_call(*_SYSTEMCTL, "daemon-reload")  # fails before anything is written, if it is going to
    write_files(_units(plan))
    check_call(*_SYSTEMCTL, "daemon-reload")
    # A persistent timer would count today's new time as missed, and spend money at once.
    call(*_SYSTEMCTL, "stop", _timer(plan))
    call(*_SYSTEMCTL, "clean", "--what=state", _timer(plan))
    check_call(*_SYSTEMCTL, "enable", "--now", _timer(plan))


def remove(plan: Schedule) -> None:
    if present := [path for path in _units(plan) if path.exists()]:
        check_call(*_SYSTEMCTL, "disable", "--now", _timer(plan))
        for path in present:
            path.unlink()
        check_call(*_SYSTEMCTL, "daemon-reload")


def is_active(plan: Schedule) -> bool:
    return call(*_SYSTEMCTL, "is-active", _timer(plan)).returncode == 0


def _timer(plan: Schedule) -> str:
    return f"{plan.name}.timer"


def _units(plan: Schedule) -> dict[Path, str]:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"
    variables = (_quoted(f"{name}={value}") for name, value in plan.environment.items())
    service = [
        "[Unit]\nDescription=nerfconsole's daily run\n\n[Service]\nType=oneshot",
        *(f"Environment={variable}" for variable in variables),
        # Through sh, because systemd refuses a program whose path holds a quote.
        f"ExecStart=/bin/sh -c {_quoted(shell_line(plan)).replace('$', '$$')}\n",
    ]
    times = "".join(f"OnCalendar=*-*-* {at:%H:%M}:00\n" for at in plan.times)
    timer = (
        "[Unit]\nDescription=nerfconsole's daily run\n\n"
        f"[Timer]\n{times}Persistent=true\n\n"
        "[Install]\nWantedBy=timers.target\n"
    )
    return {folder / f"{plan.name}.service": "\n".join(service), folder / _timer(plan): timer}


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
