"""A run's way to the store. A lock or a slow disk must never hold up requests, or be timed."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Self, TypeVar

from nerfconsole.store.connection import Store

_Result = TypeVar("_Result")


class StoreThread:
    """Does work in order, on a thread and a connection of its own."""

    def __init__(self, like: Store) -> None:
        self.home, self._durable = like.home, like.durable
        self._thread = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._thread:
            self.wait_for(Store.close)

    async def call(self, work: Callable[[Store], _Result]) -> _Result:
        return await asyncio.wrap_future(self._thread.submit(lambda: work(self._store)))

    def wait_for(self, work: Callable[[Store], _Result]) -> _Result:
        """Blocks, for work that must be done even though the run is being cancelled."""
        return self._thread.submit(lambda: work(self._store)).result()

    @cached_property
    def _store(self) -> Store:
        return Store(self.home, durable=self._durable)
