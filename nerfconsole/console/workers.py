"""Slow work runs in Textual's thread workers, so that keys never wait for it."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Generic, TypeVar

from textual.widget import Widget
from textual.worker import WorkerCancelled, WorkerFailed, get_current_worker

from nerfconsole.config import Home
from nerfconsole.console.content import explained
from nerfconsole.errors import NerfError
from nerfconsole.store.connection import Store

Result = TypeVar("Result")

_REST = 25  # times as long as a read took, before the next one that no key asked for


async def in_thread(work: Callable[[], Result]) -> Result:
    """Call this from a worker. The thread belongs to the same widget, and is cancelled with it."""
    worker = get_current_worker().node.run_worker(work, thread=True, exit_on_error=False)
    try:
        return await worker.wait()
    except WorkerFailed as failure:
        raise failure.error from None
    except WorkerCancelled:
        raise asyncio.CancelledError from None


async def with_store(home: Home, work: Callable[[Store], Result]) -> Result:
    """A store is one connection for one thread, so each piece of work opens its own."""

    def run() -> Result:
        with Store(home) as store:
            return work(store)

    return await in_thread(run)


def stop_if_cancelled() -> None:
    """For a thread, between two steps of long work."""
    if get_current_worker().is_cancelled:
        raise NerfError("It was cancelled.")


def run_until_cancelled(request: Coroutine[None, None, Result]) -> Result:
    """For a thread that waits on a provider: a silent server must not hold up quitting."""

    async def run() -> Result:
        task = asyncio.create_task(request)
        while not task.done():
            stop_if_cancelled()
            await asyncio.wait([task], timeout=0.1)
        return task.result()

    return asyncio.run(run())


class Loader(Generic[Result]):
    """Keeps one view up to date from the store, at a small cost however often that changes."""

    def __init__(self, owner: Widget, show: Callable[[Result], None]) -> None:
        self._owner, self._show = owner, show
        self._wanted: Callable[[Store], Result] | None = None
        self._hurried = asyncio.Event()
        self._working = False

    def load(self, home: Home, read: Callable[[Store], Result], *, hurry: bool = False) -> None:
        """One read at a time; of those that wait, only the newest is made."""
        self._wanted = read
        if hurry:
            self._hurried.set()
        if not self._working:
            self._working = True
            self._owner.run_worker(self._work(home))

    async def _work(self, home: Home) -> None:
        while read := self._wanted:
            self._wanted, began = None, time.monotonic()
            self._hurried.clear()
            try:
                self._show(await with_store(home, read))
            except (NerfError, OSError) as error:
                self._owner.notify(explained(error), severity="error")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._hurried.wait(), (time.monotonic() - began) * _REST)
        self._working = False
