"""A line of the user's crontab for each time. The other lines are kept byte for byte."""

import os
import shlex
from datetime import time

from nerfconsole.errors import InputError
from nerfconsole.schedule.base import call, call_error, check_call, shell_line
from nerfconsole.schedule.timetable import Schedule

_LONGEST_LINE = 990  # Vixie cron and its heirs cut or refuse a command of 1,000 bytes


def preview(plan: Schedule) -> str:
    return "".join(f"{_line(plan, at)}\n" for at in plan.times)


def install(plan: Schedule) -> None:
    others = [line for line in _crontab() if not _is_ours(line, plan)]
    _save(others + [os.fsencode(_line(plan, at)) for at in plan.times])


def remove(plan: Schedule) -> None:
    lines = _crontab()
    if (others := [line for line in lines if not _is_ours(line, plan)]) != lines:
        _save(others)


def is_active(plan: Schedule) -> bool:
    return any(_is_ours(line, plan) and not line.lstrip().startswith(b"#") for line in _crontab())


def _line(plan: Schedule, at: time) -> str:
    variables = (f"{name}={shlex.quote(value)}" for name, value in plan.environment.items())
    command = f"export {' '.join(variables)}; {shell_line(plan)}"
    # cron ends a command at a bare %, and its dialects disagree about other backslashes.
    if "\\" in command:
        raise InputError("cron cannot carry a path with a backslash. Choose another --scheduler.")
    escaped = command.replace("%", "\\%")
    line = f"{at.minute} {at.hour} * * * {escaped} # {plan.name}"
    if len(os.fsencode(line)) > _LONGEST_LINE:
        raise InputError("These paths are too long for a crontab. Choose another --scheduler.")
    return line


def _is_ours(line: bytes, plan: Schedule) -> bool:
    return line.rstrip().endswith(f"# {plan.name}".encode())


def _crontab() -> list[bytes]:
    result = call("crontab", "-l")
    said = result.stderr.lower()
    # After any other failure, saving would replace lines that we could not read.
    if result.returncode and b"no crontab" not in said and b"no such file" not in said:
        raise call_error(result)
    return result.stdout.removesuffix(b"\n").split(b"\n") if result.stdout else []


def _save(lines: list[bytes]) -> None:
    check_call("crontab", "-", stdin=b"".join(line + b"\n" for line in lines))
