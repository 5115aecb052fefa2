"""The processes that this console started, for as long as the store cannot speak for them."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

from nerfconsole.config import Home
from nerfconsole.console.board import Board
from nerfconsole.console.launch import Launched, launch
from nerfconsole.runner.locks import cancel
from nerfconsole.watch.status import ModelStatus

_POLL_SECONDS = 0.25


class Jobs:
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

    def start(self, models: Sequence[ModelStatus], args: Sequence[str]) -> Launched:
        launched = launch(self._home, args)
        for status in models:
            self._waiting[status.name] = last_end(status)
            self.failures.pop(status.name, None)
        return launched

    async def finish(self, models: Sequence[ModelStatus], launched: Launched) -> str | None:
        """Waits for the process, and returns why it failed."""
        while launched.exit_status() is None:
            await asyncio.sleep(_POLL_SECONDS)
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
