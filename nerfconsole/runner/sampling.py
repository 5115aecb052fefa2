"""Asks a run's missing items, and commits each sample as it arrives."""

import asyncio
import random
from collections import deque
from collections.abc import Callable
from datetime import datetime

from msgspec.structs import replace

from nerfconsole.graders.grading import grade
from nerfconsole.providers.base import Provider
from nerfconsole.providers.presets import default_concurrency
from nerfconsole.providers.prices import cost
from nerfconsole.providers.served import is_expected
from nerfconsole.records import (
    Adaptations,
    Ending,
    Grade,
    Item,
    Model,
    Outcome,
    Progress,
    Reply,
    Run,
    Sample,
)
from nerfconsole.runner.budget import Budget
from nerfconsole.runner.lifecycle import JUDGED_KINDS
from nerfconsole.runner.locks import take_cancel
from nerfconsole.runner.replays import ReplayDetector
from nerfconsole.runner.requests import RequestBuilder
from nerfconsole.runner.retrying import Answered, Asker
from nerfconsole.runner.store_thread import StoreThread
from nerfconsole.store.connection import Store
from nerfconsole.store.samples import add_samples, asked
from nerfconsole.store.series import set_adaptations
from nerfconsole.text import dollars, storable

CANCELLED = "The run was cancelled. Run again within six hours to resume it."
_CACHED = (
    "The reply came from a gateway's cache, so it is no evidence.\n"
    "Switch the cache off for this model; most gateways take a --header for that."
)
_CANCEL_POLL_SECONDS = 0.25


class Sampler:
    """Requests go out from the event loop. It is built, grades and stores on the store's thread."""

    def __init__(
        self,
        store: Store,
        model: Model,
        run: Run,
        items: list[Item],
        requests: RequestBuilder,
        budget: Budget,
        usual_model: str | None,
        clock: Callable[[], datetime],
        on_reply: Callable[[Item, Reply], None] | None = None,
    ) -> None:
        self._model, self._run, self._requests, self._budget = model, run, requests, budget
        self._usual_model, self._clock, self._on_reply = usual_model, clock, on_reply
        # An older series goes on counting them, or its accuracy would seem to have fallen.
        self._sets_apart = run.kind in JUDGED_KINDS and not requests.adaptations.legacy
        self._replays = ReplayDetector(store, run, items)
        have = asked(store, run.id)
        wanted = ((item, repeat) for item in items for repeat in range(run.planned // len(items)))
        self._missing = [(item, repeat) for item, repeat in wanted if (item.id, repeat) not in have]
        random.shuffle(self._missing)
        self._arrived = self._stored = run.summary.samples
        self._ungraded: deque[tuple[Item, int, Answered, datetime]] = deque()
        self._unstored: list[Sample] = []
        self._stored_adaptations: Adaptations | None = None
        self._committing = asyncio.Lock()

    async def fill(
        self, provider: Provider, thread: StoreThread, progress: Progress | None
    ) -> str | None:
        """Returns why the run stopped early, if it did."""

        def report() -> None:
            if progress:
                spent = self._budget.spent
                progress(self._stored, self._run.planned, dollars(spent) if spent else "")

        report()
        concurrency = self._model.concurrency or default_concurrency(self._model)
        asker = Asker(provider, self._requests, self._budget, concurrency)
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
                    return CANCELLED
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        return asker.stop_reason

    async def _work(self, asker: Asker, thread: StoreThread, report: Callable[[], None]) -> None:
        while self._missing and not asker.stop_reason:
            item, repeat = self._missing.pop()
            if not (answered := await asker.ask(item)):
                continue
            if answered.reply:
                priced = replace(answered.reply, cost_usd=cost(self._model, answered.reply))
                self._budget.charge(item, priced, stored=True)
                answered = replace(answered, reply=priced)
                if self._on_reply:
                    self._on_reply(item, priced)
            self._ungraded.append((item, repeat, answered, self._clock()))
            place = self._arrived = self._arrived + 1
            # A worker asks no more until its sample is on disk. Those that wait share one commit.
            async with self._committing:
                if self._stored < place:
                    await thread.call(self.commit)
                    report()

    def commit(self, store: Store) -> None:
        """Stores all that has arrived. The last call is the caller's, however the run ends."""
        while self._ungraded:
            self._unstored.append(self._sample(*self._ungraded.popleft()))
        adaptations = self._requests.adaptations
        with store.transaction():
            add_samples(store, self._run.id, self._unstored)
            self._budget.synchronise(store)
            if adaptations != self._stored_adaptations:
                set_adaptations(store, self._run.series, adaptations)
        self._stored_adaptations = adaptations
        self._stored += len(self._unstored)
        self._unstored.clear()

    def _sample(self, item: Item, repeat: int, answered: Answered, time: datetime) -> Sample:
        reply, error = answered.reply or Reply(ending=Ending.FAILED), answered.error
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
            open_ended=1 if self._sets_apart and item.open_ended else None,
            time=time,
            attempts=answered.attempts,
            error=error,
            reply=replace(reply, native=None),
        )

    def _grade(self, item: Item, reply: Reply) -> Grade:
        known = self._usual_model
        if known and not is_expected(self._model.model_id, reply.served_model, known):
            return Grade(Outcome.OTHER_MODEL)
        return grade(item, reply)
