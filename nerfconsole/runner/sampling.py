"""Asks a run's missing items, and commits each sample as it arrives."""

import asyncio
import random
from collections.abc import Callable
from datetime import datetime

from msgspec.structs import replace

from nerfconsole.graders.grading import grade
from nerfconsole.providers.base import Provider
from nerfconsole.providers.presets import default_concurrency
from nerfconsole.providers.prices import cost
from nerfconsole.providers.served import is_expected
from nerfconsole.records import Ending, Grade, Item, Model, Outcome, Progress, Reply, Run, Sample
from nerfconsole.runner.budget import Budget
from nerfconsole.runner.locks import take_cancel
from nerfconsole.runner.requests import RequestBuilder
from nerfconsole.runner.retrying import Answered, Asker
from nerfconsole.store.connection import Store
from nerfconsole.store.samples import add_samples, asked
from nerfconsole.text import dollars, storable

CANCELLED = "The run was cancelled. Run again within six hours to resume it."
_CANCEL_POLL_SECONDS = 0.25


class Sampler:
    def __init__(
        self,
        store: Store,
        model: Model,
        run: Run,
        provider: Provider,
        budget: Budget,
        usual_model: str | None,
        clock: Callable[[], datetime],
        progress: Progress | None,
    ) -> None:
        self._store, self._model, self._run = store, model, run
        self._usual_model, self._clock, self._progress = usual_model, clock, progress
        self._concurrency = model.concurrency or default_concurrency(model)
        self._asker = Asker(provider, self._concurrency)
        self._requests = RequestBuilder(model)
        self._budget = budget
        self._done = run.summary.samples
        self._missing: list[tuple[Item, int]] = []

    async def fill(self, items: list[Item], repeats: int) -> str | None:
        """Returns why the run stopped early, if it did."""
        have = asked(self._store, self._run.id)
        wanted = ((item, repeat) for item in items for repeat in range(repeats))
        self._missing = [(item, repeat) for item, repeat in wanted if (item.id, repeat) not in have]
        random.shuffle(self._missing)
        self._report()
        workers = {asyncio.create_task(self._work()) for _ in range(self._concurrency)}
        try:
            while workers:
                ended, workers = await asyncio.wait(
                    workers, timeout=_CANCEL_POLL_SECONDS, return_when=asyncio.FIRST_EXCEPTION
                )
                if failures := [failure for task in ended if (failure := task.exception())]:
                    raise failures[0]
                if workers and take_cancel(self._store.home, self._model.name):
                    return CANCELLED
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        return self._asker.stop_reason

    async def _work(self) -> None:
        while self._missing and not self._asker.stop_reason:
            if reached := self._budget.exhausted():
                self._asker.stop(reached)
                return
            item, repeat = self._missing.pop()
            if answered := await self._asker.ask(self._requests.request(item)):
                sample = self._sample(item, repeat, answered)
                add_samples(self._store, self._run.id, [sample])
                if answered.reply:
                    self._budget.charge(item, sample.reply)
                self._done += 1
                self._report()

    def _sample(self, item: Item, repeat: int, answered: Answered) -> Sample:
        reply, error = answered.reply, answered.error
        if reply is None:
            reply, graded = Reply(ending=Ending.FAILED), Grade(Outcome.ERROR)
        else:
            reply = replace(reply, cost_usd=cost(self._model, reply))
            graded = self._grade(item, reply)
        if graded.outcome is Outcome.ERROR:
            error = storable(error or f"The reply ended with no answer ({reply.stop_reason}).")
        return Sample(
            item=item.id,
            probe=item.probe,
            repeat=repeat,
            outcome=graded.outcome,
            answer=storable(graded.answer) if graded.answer else graded.answer,
            features=graded.features,
            time=self._clock(),
            attempts=answered.attempts,
            error=error,
            reply=reply,
        )

    def _grade(self, item: Item, reply: Reply) -> Grade:
        known = self._usual_model
        if known and not is_expected(self._model.model_id, reply.served_model, known):
            return Grade(Outcome.OTHER_MODEL)
        return grade(item, reply)

    def _report(self) -> None:
        if self._progress:
            spent = self._budget.spent
            self._progress(self._done, self._run.planned, dollars(spent) if spent else "")
