"""Starts a command in a process of its own, which outlives the console."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from nerfconsole.config import HOME_VARIABLE, Home

_LOGS_KEPT = 200


class Launched:
    """A started command. Its stdout and stderr are kept in the logs folder."""

    def __init__(self, process: "subprocess.Popen[bytes]", messages: Path) -> None:
        self._process = process
        self._messages = messages

    def exit_status(self) -> int | None:
        """None while it runs."""
        return self._process.poll()

    def output(self) -> str:
        return self._messages.with_suffix(".out").read_text(encoding="utf-8", errors="replace")

    def failure(self) -> str | None:
        """What it said about why it failed; None while it runs and when it succeeded."""
        status = self.exit_status()
        if not status:
            return None
        said = self._messages.read_text(encoding="utf-8", errors="replace")
        _, found, errors = f"\n{said}".partition("\nError: ")
        if found:
            return errors.replace("\nError: ", "\n").strip()
        return f"The process ended with status {status}. Run it again to resume."


def launch(home: Home, args: Sequence[str]) -> Launched:
    logs = home.folder("logs")
    _prune(logs)
    with (
        tempfile.NamedTemporaryFile(dir=logs, prefix="job-", suffix=".log", delete=False) as stderr,
        Path(stderr.name).with_suffix(".out").open("wb") as stdout,
    ):
        process = subprocess.Popen(
            # -P keeps a folder named nerfconsole in the working directory from being imported.
            [sys.executable, "-P", "-m", "nerfconsole", *args],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            env={**os.environ, HOME_VARIABLE: str(home.path)},
            start_new_session=True,
            creationflags=_windows_flags(),
        )
    return Launched(process, Path(stderr.name))


def _windows_flags() -> int:
    if sys.platform == "win32":
        return subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    return 0


def _prune(logs: Path) -> None:
    try:
        by_age = sorted(logs.glob("job-*"), key=lambda path: path.stat().st_mtime)
        for old in by_age[: -2 * _LOGS_KEPT]:
            old.unlink()
    except OSError:
        return  # another console is pruning, or Windows holds the file of a live job
