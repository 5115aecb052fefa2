"""What every scheduler offers, and how its program is called."""

import shlex
import subprocess
from pathlib import Path
from typing import Protocol

from nerfconsole.errors import NerfError
from nerfconsole.schedule.timetable import Schedule
from nerfconsole.text import one_line

_SECONDS = 60


class Scheduler(Protocol):
    def preview(self, plan: Schedule) -> str: ...

    def install(self, plan: Schedule) -> None: ...

    def remove(self, plan: Schedule) -> None: ...

    def is_active(self, plan: Schedule) -> bool: ...


def call(*command: str, stdin: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    try:
        return subprocess.run(command, input=stdin, capture_output=True, timeout=_SECONDS)
    except FileNotFoundError:
        raise NerfError(
            f"{command[0]} is not installed here. Choose another scheduler with --scheduler."
        ) from None
    except subprocess.TimeoutExpired:
        raise NerfError(f"{command[0]} did not answer in {_SECONDS} seconds. Try again.") from None


def check_call(*command: str, stdin: bytes = b"") -> None:
    """As `call`, but it must succeed."""
    if (result := call(*command, stdin=stdin)).returncode:
        raise call_error(result)


def call_error(result: "subprocess.CompletedProcess[bytes]") -> NerfError:
    said = one_line((result.stderr or result.stdout).decode(errors="replace"))
    return NerfError(
        f"{result.args[0]} failed: {said.rstrip('.') or f'exit status {result.returncode}'}.\n"
        "Fix that, or choose another scheduler with --scheduler."
    )


def shell_line(plan: Schedule) -> str:
    return f"exec {shlex.join(plan.command)} >>{shlex.quote(plan.log)} 2>&1"


def write_files(files: dict[Path, str]) -> None:
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")


def listing(files: dict[Path, str]) -> str:
    return "\n".join(f"# {path}\n{content}" for path, content in files.items())
