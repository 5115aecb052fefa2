"""Gets one reply through a faulty path, and decides when a run should give up on the path."""

import asyncio
import logging
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from msgspec import Struct

from nerfconsole.providers.base import Fault, Provider
from nerfconsole.records import FaultKind, Item, Reply, Stop
from nerfconsole.runner.budget import Meter
from nerfconsole.runner.requests import RequestBuilder

log = logging.getLogger(__name__)

FIRST_WAIT = 0.25  # seconds; doubles with each fault of the same kind
_LONGEST_BACKOFF = 30.0
_LONGEST_WAIT = 600.0  # a server that asks for more than this stops the run instead
_ATTEMPTS = {FaultKind.PASSING: 7, FaultKind.UNREACHABLE: 7, FaultKind.RATE_LIMIT: 10}
_ATTEMPTS_BEFORE_CONTACT = 3  # a server that is down from the start is reported quickly

# Items in a row that failed every attempt.
_OUTAGE = 3  # from here, retry each item only once
_LONG_OUTAGE = 12  # from here, stop a run that has replies worth resuming
_LONGEST_SILENCE = 900.0


class Answered(Struct, frozen=True):
    reply: Reply | None
    attempts: int
    fault: Fault | None = None


class Asker:
    """Asks for all of a run's workers. Once stopped, it lets requests in flight finish."""

    def __init__(
        self, provider: Provider, requests: RequestBuilder, meter: Meter, concurrency: int
    ) -> None:
        self.stop_reason: str | None = None
        self.stopped_by: Stop | None = None
        self._provider, self._requests, self._meter = provider, requests, meter
        self._throttle = Throttle(concurrency, meter.has_room)
        self._stopped = asyncio.Event()
        self._replied = False
        self._last_reply = time.monotonic()
        self._failed_in_a_row = 0

    def stop(self, reason: str, by: Stop | None = None) -> None:
        if not self.stop_reason:
            self.stop_reason, self.stopped_by = reason, by
        self._stopped.set()

    async def ask(self, item: Item) -> Answered | None:
        """None when the run stopped first: the item stays missing, and a resume asks it."""
        faults: Counter[FaultKind] = Counter()
        while True:
            try:
                reply = await self._attempt(item)
            except Fault as fault:
                faults[fault.kind] += 1
                log.debug("attempt %d failed: %s", faults.total(), fault)
                if fault.kind in (FaultKind.ITEM, FaultKind.TOO_LONG):
                    return Answered(None, faults.total(), fault)
                hopeless = (fault.retry_after or 0) > _LONGEST_WAIT
                if faults[fault.kind] >= self._attempts_for(fault.kind) and not hopeless:
                    return self._give_up(fault, faults.total())
                await self._back_off(fault, faults[fault.kind])
            else:
                return Answered(reply, faults.total() + 1) if reply else None

    async def _attempt(self, item: Item) -> Reply | None:
        async with self._throttle.slot():
            while self._throttle.pause and not self.stop_reason:
                await self._sleep(self._throttle.pause)
            if reached := self._meter.exhausted():
                self.stop(*reached)
            if self.stop_reason:
                return None
            sent_at = time.monotonic()
            try:
                reply = await self._requests.ask(self._provider, item, self._meter.charge)
            except Fault as fault:
                if fault.kind is FaultKind.RATE_LIMIT:
                    self._throttle.slow_down(sent_at, fault.retry_after or 0)
                raise
            self._throttle.speed_up()
        self._replied, self._last_reply, self._failed_in_a_row = True, time.monotonic(), 0
        return reply

    def _attempts_for(self, kind: FaultKind) -> int:
        if kind is FaultKind.FATAL:
            return 1
        if kind is FaultKind.UNREACHABLE and not self._replied:
            return _ATTEMPTS_BEFORE_CONTACT
        return 2 if self._failed_in_a_row >= _OUTAGE else _ATTEMPTS[kind]

    async def _back_off(self, fault: Fault, failures: int) -> None:
        backoff = min(FIRST_WAIT * 2 ** (failures - 1), _LONGEST_BACKOFF) * random.uniform(0.5, 1)
        if fault.retry_after is None:
            await self._sleep(backoff)
        elif fault.retry_after <= _LONGEST_WAIT:
            await self._sleep(fault.retry_after + backoff / 10)
        else:
            minutes = fault.retry_after / 60
            wait = f"{minutes:,.0f} min" if minutes <= 24 * 60 else "more than a day"
            self._stop_for(
                fault, f"It asks for a wait of {wait}, so the run stopped. Run it later."
            )

    def _give_up(self, fault: Fault, attempts: int) -> Answered | None:
        if fault.kind in (FaultKind.FATAL, FaultKind.UNREACHABLE):
            self.stop(str(fault))
            return None
        self._failed_in_a_row += 1
        silent = time.monotonic() - self._last_reply > _LONGEST_SILENCE
        if (self._replied and self._failed_in_a_row >= _LONG_OUTAGE) or (
            silent and self._failed_in_a_row >= _OUTAGE
        ):
            self._stop_for(fault, "The provider keeps failing. Run again later to resume.")
        return Answered(None, attempts, fault)

    def _stop_for(self, fault: Fault, step: str) -> None:
        self.stop(f"{str(fault).splitlines()[0]}\n{step}")

    async def _sleep(self, seconds: float) -> None:
        log.debug("waiting %.2f s before the next attempt", seconds)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), seconds)


class Throttle:
    """Halves its limit on a rate limit, and wins one slot back for each round of replies."""

    def __init__(self, most: int, has_room: Callable[[int], bool]) -> None:
        self._most, self._has_room = most, has_room
        self._limit = float(most)
        self._in_flight = 0
        self._paused_until = self._halved_at = 0.0
        self._freed = asyncio.Event()

    @property
    def pause(self) -> float:
        """Seconds until any request may be sent."""
        return max(0.0, self._paused_until - time.monotonic())

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        while self._in_flight >= int(self._limit) or not self._has_room(self._in_flight):
            self._freed.clear()
            await self._freed.wait()
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._freed.set()

    def slow_down(self, sent_at: float, pause: float) -> None:
        """A rate limit covers the whole key, so the wait that it names applies to every request."""
        if sent_at >= self._halved_at:  # requests that were already in flight are the same burst
            self._limit, self._halved_at = max(1.0, self._limit / 2), time.monotonic()
        self._paused_until = max(self._paused_until, time.monotonic() + pause)

    def speed_up(self) -> None:
        self._limit = min(float(self._most), self._limit + 1 / self._limit)
