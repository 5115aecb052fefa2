"""Runs several models, each several times, and raises their alerts."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence

from nerfconsole.alerts.events import raise_alerts, raise_failure
from nerfconsole.config import Config
from nerfconsole.errors import InputError
from nerfconsole.panels.library import load_panel
from nerfconsole.providers.presets import check_model, default_concurrency, endpoint
from nerfconsole.records import Model, Panel, Progress, Run
from nerfconsole.runner.execute import execute
from nerfconsole.runner.locks import AlreadyRunningError, model_lock
from nerfconsole.store.connection import Store


class RunBatch:
    """Checks every model before any is run. After that, one's failure stops no other."""

    def __init__(
        self, store: Store, config: Config, names: Sequence[str], *, scheduled: bool = False
    ) -> None:
        if not names and not config.models:
            raise InputError("No model is watched. Add one: `nerfconsole add PROVIDER/MODEL_ID`.")
        self._store, self._config, self._scheduled = store, config, scheduled
        self.runs: list[Run] = []
        self.failures: list[str] = []
        self.warnings: list[str] = []
        self.work: list[tuple[Model, Panel]] = []
        for name in dict.fromkeys(names or config.models):
            self._plan(config.model(name))

    async def run(self, times: int, progress_for: Callable[[str], Progress]) -> None:
        async def in_turn(queue: list[tuple[Model, Panel]]) -> None:
            for model, panel in queue:
                try:
                    await self._run_model(model, panel, times, progress_for(model.name))
                except AlreadyRunningError as refusal:
                    self.failures.append(str(refusal))

        # Models run side by side, so that a control sees the same moment. Those that share a
        # local server or a CLI take turns, or each would be measured under the other's load.
        queues = defaultdict(list)
        for model, panel in self.work:
            shared = default_concurrency(model) == 1
            route = ("route", endpoint(model) or model.provider) if shared else ("own", model.name)
            queues[route].append((model, panel))
        await asyncio.gather(*map(in_turn, queues.values()))

    def _plan(self, model: Model) -> None:
        try:
            check_model(model)
            self.work.append((model, load_panel(self._store, model.panel)))
        except InputError as error:
            mistake = f"In config.toml, [models.{model.name}]: {error}"
            if not self._scheduled:
                raise InputError(mistake) from None
            # Nobody is there to correct it, and the other models should not miss their day.
            self.failures.append(mistake)
            self.warnings += raise_failure(self._store, self._config, model.name, mistake)

    async def _run_model(self, model: Model, panel: Panel, times: int, progress: Progress) -> None:
        caps = self._config.caps
        with model_lock(self._store.home, model.name):
            for _ in range(times):
                run = await execute(self._store, model, panel, progress=progress, caps=caps)
                self.runs.append(run)
                # In a thread: a slow webhook must not show up in other models' latencies.
                self.warnings += await asyncio.to_thread(self._alert, run)
                if run.error:
                    self.failures.append(f"{model.name}: {run.error}")
                    return

    def _alert(self, run: Run) -> list[str]:
        with Store(self._store.home) as store:
            return raise_alerts(store, self._config, run, scheduled=self._scheduled)
