"""Bounds the requests in flight, and backs off when the provider says to."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Throttle:
    """Halves its limit on a rate limit, and wins one slot back for each round of replies."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._in_flight = 0
        self._paused_until = 0.0
        self._freed = asyncio.Event()

    @property
    def pause(self) -> float:
        """Seconds until any request may be sent."""
        return max(0.0, self._paused_until - time.monotonic())

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        while self._in_flight >= int(self._limit):
            self._freed.clear()
            await self._freed.wait()
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._freed.set()

    def slow_down(self, pause: float) -> None:
        """A rate limit covers the whole key, so the wait that it names applies to every request."""
        self._limit = max(1.0, self._limit / 2)
        self._paused_until = max(self._paused_until, time.monotonic() + pause)

    def speed_up(self) -> None:
        self._limit = min(float(self._most), self._limit + 1 / self._limit)
