"""Asks a run's missing items, and commits each sample as it arrives."""

import asyncio
import random
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import cached_property
from typing import Self, TypeVar

from msgspec.structs import replace

from nerfconsole.graders.grading import grade
from nerfconsole.providers.base import MOST_CHARACTERS_A_TOKEN, Provider
from nerfconsole.providers.presets import default_concurrency
from nerfconsole.providers.prices import cost
from nerfconsole.providers.served import is_expected
from nerfconsole.records import (
    CANCELLED,
    IDENTITY,
    Adaptations,
    Ending,
    FaultKind,
    Grade,
    Item,
    Model,
    Outcome,
    Progress,
    Reply,
    Run,
    RunKind,
    Sample,
    Stop,
    Turn,
)
from nerfconsole.runner.budget import Meter
from nerfconsole.runner.locks import take_cancel
from nerfconsole.runner.replays import ReplayDetector
from nerfconsole.runner.requests import RequestBuilder
from nerfconsole.runner.retries import Answered, Asker
from nerfconsole.simulated_tools import Conversation
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import set_planned
from nerfconsole.store.samples import add_open_turn, add_samples, asked, open_turns
from nerfconsole.store.series import set_adaptations
from nerfconsole.text import dollars, storable

_Result = TypeVar("_Result")
_CACHED = (
    "The reply came from a gateway's cache, so it is no evidence.\n"
    "Switch the cache off for this model; a gateway takes a --header or --extra-body for that."
)
_CANCEL_POLL_SECONDS = 0.25
_SMALLEST_CONTEXT = 1000  # tokens; a count below it is a gateway's miscount


class StoreThread:
    """A run's way to the store. A lock or a slow disk must never hold up requests, or be timed."""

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


class Sampler:
    """Requests go out from the event loop. It is built, grades and stores on the store's thread."""

    def __init__(
        self,
        store: Store,
        model: Model,
        run: Run,
        items: list[Item],
        requests: RequestBuilder,
        meter: Meter,
        usual_model: str | None,
        clock: Callable[[], datetime],
        on_reply: Callable[[Item, Reply], None] | None = None,
    ) -> None:
        self._model, self._run, self._requests, self._meter = model, run, requests, meter
        self._usual_model, self._clock, self._on_reply = usual_model, clock, on_reply
        in_accuracy = run.kind is not RunKind.WATCH or requests.adaptations.open_items_in_accuracy
        self._open_ended = {
            i.id: 1 for i in items if i.open_ended and (i.probe == IDENTITY or not in_accuracy)
        }
        self._replays = ReplayDetector(store, run, items)
        have = asked(store, run.id)
        self._planned, repeats = run.planned, run.planned // len(items)
        wanted = ((item, repeat) for item in items for repeat in range(repeats))
        self._missing = [(item, repeat) for item, repeat in wanted if (item.id, repeat) not in have]
        random.shuffle(self._missing)
        self._open_turns = open_turns(store, run.id)
        self._stored = run.summary.samples
        self._queued = self._committed = 0
        self._ungraded: deque[tuple[Item, int, Answered, datetime]] = deque()
        self._unstored: list[Sample] = []
        self._unstored_turns: list[tuple[str, int, Turn]] = []
        self._stored_adaptations: Adaptations | None = None
        self._committing = asyncio.Lock()

    async def fill(
        self, provider: Provider, thread: StoreThread, progress: Progress | None
    ) -> tuple[str | None, Stop | None]:
        """Returns why the run stopped early, if it did: in words, and as data."""

        def report() -> None:
            if progress:
                spent = self._meter.spent
                progress(self._stored, self._planned, dollars(spent) if spent else "")

        report()
        concurrency = self._model.concurrency or default_concurrency(self._model)
        asker = Asker(provider, self._requests, self._meter, concurrency)
        workers = {
            asyncio.create_task(self._work(asker, thread, report)) for _ in range(concurrency)
        }
        try:
            while workers:
                ended, workers = await asyncio.wait(
                    workers, timeout=_CANCEL_POLL_SECONDS, return_when=asyncio.FIRST_EXCEPTION
                )
                if failures := [failure for task in ended if (failure := task.exception())]:
                    raise failures[0]
                if workers and take_cancel(thread.home, self._model.name):
                    return CANCELLED, Stop.CANCEL
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        return asker.stop_reason, asker.stopped_by

    async def _work(self, asker: Asker, thread: StoreThread, report: Callable[[], None]) -> None:
        while self._missing and not asker.stop_reason:
            item, repeat = self._missing.pop()
            if item.workspace:
                answered = await self._converse(asker, thread, item, repeat)
            else:
                answered = await self._ask(asker, item, stored=True)
            if answered:
                self._ungraded.append((item, repeat, answered, self._clock()))
                await self._flush(thread)
                report()

    async def _ask(self, asker: Asker, item: Item, *, stored: bool) -> Answered | None:
        answered = await asker.ask(item)
        if answered is None or answered.reply is None:
            return answered
        priced = replace(answered.reply, cost_usd=cost(self._model, answered.reply))
        self._meter.charge(item, priced, stored=stored)
        if self._on_reply:
            self._on_reply(item, priced)
        return replace(answered, reply=priced)

    async def _converse(
        self, asker: Asker, thread: StoreThread, item: Item, repeat: int
    ) -> Answered | None:
        """None when the run stopped first, or the item is left out."""
        conversation = Conversation(item, self._open_turns.pop((item.id, repeat), ()))
        while True:
            answered = await self._ask(asker, conversation.so_far, stored=False)
            if answered is None or (not conversation.turns and self._left_out(item, answered)):
                return None
            if answered.reply is None:  # the path failed, and the turns so far are kept
                so_far = conversation.whole() if conversation.turns else Reply()
                return replace(answered, reply=replace(so_far, ending=Ending.FAILED))
            turn = conversation.add(answered.reply, answered.attempts)
            if conversation.is_over:
                attempts = max(turn.attempts for turn in conversation.turns)
                return Answered(conversation.whole(), attempts)
            self._unstored_turns.append((item.id, repeat, turn))
            await self._flush(thread)

    def _left_out(self, item: Item, answered: Answered) -> bool:
        """Only while a series is new. An item that stops fitting later is evidence of a change."""
        adapting = self._run.kind is RunKind.WATCH and self._requests.may_adapt
        if not (adapting and self._planned > 1 and _is_too_long(item, answered)):
            return False
        self._requests.leave_out(item)
        self._planned -= 1
        return True

    async def _flush(self, thread: StoreThread) -> None:
        """A worker asks no more until its reply is on disk. Those that wait share one commit."""
        place = self._queued = self._queued + 1
        async with self._committing:
            if self._committed < place:
                queued = self._queued
                await thread.call(self.commit)
                self._committed = queued

    def commit(self, store: Store) -> None:
        """Stores all that has arrived. The last call is the caller's, however the run ends."""
        while self._ungraded:
            self._unstored.append(self._sample(*self._ungraded.popleft()))
            self._meter.hand_over(self._unstored[-1].reply)
        run, adaptations, turns = self._run, self._requests.adaptations, [*self._unstored_turns]
        with store.transaction():
            for turn in turns:
                add_open_turn(store, run.id, *turn)
            add_samples(store, run.id, self._unstored)
            self._meter.synchronise(store)
            if adaptations != self._stored_adaptations:
                set_adaptations(store, run.series, adaptations)
                set_planned(store, run.id, self._planned)
        self._stored_adaptations = adaptations
        self._stored += len(self._unstored)
        self._unstored.clear()
        del self._unstored_turns[: len(turns)]

    def _sample(self, item: Item, repeat: int, answered: Answered, time: datetime) -> Sample:
        reply, fault = answered.reply or Reply(ending=Ending.FAILED), answered.fault
        error = str(fault) if fault else None
        if self._replays.is_replay(item.id, reply.raw) or reply.ending is Ending.CACHED:
            reply, error = replace(reply, ending=Ending.CACHED), _CACHED
        graded = Grade(Outcome.ERROR) if error else self._grade(item, reply)
        if graded.outcome is Outcome.ERROR:
            error = storable(error or f"The reply ended with no answer ({reply.stop_reason}).")
        return Sample(
            item=item.id,
            probe=item.probe,
            repeat=repeat,
            outcome=graded.outcome,
            answer=storable(graded.answer) if graded.answer else graded.answer,
            features=graded.features,
            open_ended=self._open_ended.get(item.id),
            time=time,
            attempts=answered.attempts,
            error=error,
            error_kind=fault.kind if fault else None,
            reply=replace(reply, native=None, cache_writes=(0, 0)),
        )

    def _grade(self, item: Item, reply: Reply) -> Grade:
        known = self._usual_model
        served = {reply.served_model, *(turn.reply.served_model for turn in reply.turns)}
        if known and not all(is_expected(self._model.model_id, name, known) for name in served):
            return Grade(Outcome.OTHER_MODEL)
        return grade(item, reply)


def _is_too_long(item: Item, answered: Answered) -> bool:
    """The host refused the prompt for its length, or read only a part of it."""
    if answered.reply is None:
        return answered.fault is not None and answered.fault.kind is FaultKind.TOO_LONG
    counted = (answered.reply.input_tokens or 0) + (answered.reply.cached_tokens or 0)
    return _SMALLEST_CONTEXT <= counted < item.characters / MOST_CHARACTERS_A_TOKEN
