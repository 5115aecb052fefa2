"""Builds the demo's history by running simulated models through the real runner."""

import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from nerfconsole import __version__
from nerfconsole.config import Home
from nerfconsole.errors import NerfError
from nerfconsole.panels.library import load_panel
from nerfconsole.providers.base import Request
from nerfconsole.providers.simulated import Simulator
from nerfconsole.records import Model, Reply, Run, RunStatus
from nerfconsole.runner.locks import model_lock
from nerfconsole.store.connection import Store
from nerfconsole.store.housekeeping import delete_history
from nerfconsole.store.runs import model_runs


class _History(Struct, frozen=True):
    name: str
    model_id: str  # how it behaves today
    days: int
    changed_for: int | None = None  # before these last days, it was `steady`

    @property
    def model(self) -> Model:
        return Model(name=self.name, provider="simulated", model_id=self.model_id)


_HISTORIES = (
    _History("sim-nerfed", "low-effort", days=18, changed_for=7),
    _History("sim-terse", "terse", days=14, changed_for=5),
    _History("sim-patchy", "patchy", days=11, changed_for=5),
    _History("sim-capped", "clipped", days=5),
    _History("sim-steady", "steady", days=14),
    _History("sim-new", "faulty-host", days=2),
)
_LIVE = _History("sim-live", "small", days=12, changed_for=1)
_MOST_LIVE_RUNS = 5
_SECONDS_PER_REPLY = 0.5


def demo_home(home: Home, now: datetime | None = None) -> Home:
    """Each day has its own, so that it never looks stale."""
    return Home(home.folder("demo") / f"{now or datetime.now(UTC):%Y-%m-%d}-{__version__}")


def prepare_demo(home: Home, now: datetime | None = None) -> Home:
    """Today's demo, with whatever it still lacks built. A console may be open on it meanwhile."""
    from filelock import FileLock

    now = now or datetime.now(UTC)
    demo = demo_home(home, now)
    with FileLock(home.folder("locks") / "demo.lock"):
        if not (demo.path / "ready").exists():
            for folder in set(demo.path.parent.iterdir()) - {demo.path}:
                _discard(Home(folder))
            with Store(demo, durable=False) as store:
                for history in _HISTORIES:
                    asyncio.run(_build_history(store, history, now))
            (demo.path / "ready").touch()
    return demo


def play_demo(home: Home) -> None:
    """Builds today's demo, while one more model runs, slowly enough to watch, until its alarm."""
    from nerfconsole.alerts.events import raise_alerts

    now = datetime.now(UTC)
    demo = demo_home(home, now)
    demo.save_model(_LIVE.model)
    with ThreadPoolExecutor(1) as pool, Store(demo, durable=False) as store:
        with model_lock(demo, _LIVE.name):
            with store.transaction():
                delete_history(store, _LIVE.name)
            asyncio.run(_build_history(store, _LIVE, now - timedelta(days=1)))
            others = pool.submit(prepare_demo, home, now)
            for number in range(_MOST_LIVE_RUNS):
                run = asyncio.run(_run(store, _LIVE, _SlowSimulator(_LIVE.model, f"live {number}")))
                if run.error or (run.verdict and run.verdict.open_incident):
                    break
            raise_alerts(store, demo.config(), run)
        others.result()


def _discard(demo: Home) -> None:
    """A demo to which the user added a real model may hold paid-for samples, and stays."""
    with suppress(NerfError, OSError):
        if all(model.provider == "simulated" for model in demo.config().models.values()):
            shutil.rmtree(demo.path)


async def _build_history(store: Store, history: _History, now: datetime) -> None:
    store.home.save_model(history.model)
    built = sum(run.status is RunStatus.COMPLETE for run in model_runs(store, history.name))
    for days_ago in reversed(range(history.days - built)):
        early = history.changed_for is not None and days_ago >= history.changed_for
        behaviour = "steady" if early else history.model_id
        simulator = Simulator(history.model, f"{history.name} {days_ago}", behaviour)
        await _run(store, history, simulator, now - timedelta(days=days_ago, hours=2))


async def _run(
    store: Store, history: _History, simulator: Simulator, at: datetime | None = None
) -> Run:
    from nerfconsole.runner.execute import execute  # slow to import, and the console paints first

    model = history.model
    panel = load_panel(store, model.panel)
    return await execute(
        store, model, panel, provider=simulator, clock=lambda: at or datetime.now(UTC)
    )


class _SlowSimulator(Simulator):
    async def ask(self, request: Request) -> Reply:
        await asyncio.sleep(_SECONDS_PER_REPLY)
        return await super().ask(request)
