"""Commands that the console starts, in processes of their own that outlive it."""

import asyncio
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from nerfconsole.config import HOME_VARIABLE, Home
from nerfconsole.console.board import Board
from nerfconsole.runner.locks import cancel
from nerfconsole.watch.status import ModelStatus

_POLL_SECONDS = 0.25
_LOGS_KEPT = 200


class Launched:
    """A started command. Its stdout and stderr are kept in the logs folder."""

    def __init__(self, process: "subprocess.Popen[bytes]", messages: Path) -> None:
        self._process = process
        self._messages = messages

    def exit_status(self) -> int | None:
        """None while it runs."""
        return self._process.poll()

    async def wait(self) -> None:
        while self.exit_status() is None:
            await asyncio.sleep(_POLL_SECONDS)

    def output(self) -> str:
        """Its results, and then its messages."""
        files = (self._messages.with_suffix(".out"), self._messages)
        return "\n".join(file.read_text("utf-8", "replace") for file in files).strip()

    def failure(self) -> str | None:
        """What it said about why it failed; None while it runs and when it succeeded."""
        status = self.exit_status()
        if not status:
            return None
        said = self._messages.read_text(encoding="utf-8", errors="replace")
        _, marker, errors = f"\n{said}".partition("\nError: ")
        if marker:
            return errors.replace("\nError: ", "\n").strip()
        return f"The process ended with status {status}. Run it again to resume."


class Jobs:
    """Knows of each process for as long as the store cannot speak for it."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._waiting: dict[str, datetime | None] = {}  # when each model's last run had ended
        self._cancelled: set[str] = set()
        self.failures: dict[str, str] = {}

    def is_waiting(self, name: str) -> bool:
        """Launched, but its process is still loading, or its turn has not come."""
        return name in self._waiting

    def is_busy(self, status: ModelStatus) -> bool:
        return status.live is not None or self.is_waiting(status.name)

    def problem(self, status: ModelStatus) -> str | None:
        """What went wrong when the model last tried to run. A pause is nothing wrong."""
        if self.is_busy(status) or (status.latest and status.latest.paused):
            return None
        if failure := self.failures.get(status.name):
            return failure
        if status.interrupted:
            return "The last run's process ended early. Its samples are kept; run again to resume."
        return status.latest.error if status.latest else None

    def start(self, models: Sequence[ModelStatus], args: Sequence[str]) -> Launched:
        launched = launch(self._home, args)
        for status in models:
            self._waiting[status.name] = last_end(status)
            self.failures.pop(status.name, None)
        return launched

    async def finish(self, models: Sequence[ModelStatus], launched: Launched) -> str | None:
        """Waits for the process, and returns why it failed."""
        await launched.wait()
        for status in models:
            self._waiting.pop(status.name, None)
            self._cancelled.discard(status.name)
        return launched.failure()

    def cancel(self, name: str) -> None:
        cancel(self._home, name)
        if self.is_waiting(name):
            self._cancelled.add(name)  # a run ignores a cancel from before it began

    def see(self, board: Board) -> None:
        for status in board.statuses:
            name = status.name
            if status.live:
                self.failures.pop(name, None)
                if name in self._cancelled:
                    self._cancelled.remove(name)
                    cancel(self._home, name)
            if self.is_waiting(name) and (status.live or last_end(status) != self._waiting[name]):
                del self._waiting[name]


def last_end(status: ModelStatus) -> datetime | None:
    return status.latest.ended_at if status.latest else None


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
