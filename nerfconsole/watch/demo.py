"""Builds the demo's history by running simulated models through the real runner."""

import asyncio
import shutil
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from filelock import FileLock
from msgspec import Struct

from nerfconsole import __version__
from nerfconsole.config import Home
from nerfconsole.errors import NerfError
from nerfconsole.panels.library import load_panel
from nerfconsole.providers.simulated import Simulator
from nerfconsole.records import Model
from nerfconsole.runner.execute import execute
from nerfconsole.store.connection import Store


class _Story(Struct, frozen=True):
    name: str
    model_id: str  # how it behaves today
    days: int
    changed_for: int | None = None  # before these last days, it was `steady`


_STORIES = (
    _Story("sim-nerfed", "low-effort", days=18, changed_for=7),
    _Story("sim-terse", "terse", days=14, changed_for=5),
    _Story("sim-patchy", "patchy", days=11, changed_for=5),
    _Story("sim-capped", "clipped", days=5),
    _Story("sim-steady", "steady", days=14),
    _Story("sim-new", "faulty-host", days=2),
)


def prepare_demo(home: Home, now: datetime | None = None) -> Home:
    """Today's demo, built if need be. Each day has its own, so that it never looks stale."""
    now = now or datetime.now(UTC)
    demos = home.folder("demo")
    demo = Home(demos / f"{now:%Y-%m-%d}-{__version__}")
    with FileLock(home.folder("locks") / "demo.lock"):
        if not (demo.path / "ready").exists():
            for folder in demos.iterdir():
                _discard(Home(folder))
            asyncio.run(_simulate(demo, now))
            (demo.path / "ready").touch()
    return demo


def _discard(demo: Home) -> None:
    """A demo to which the user added a real model may hold paid-for samples, and stays."""
    with suppress(NerfError, OSError):
        if all(model.provider == "simulated" for model in demo.config().models.values()):
            shutil.rmtree(demo.path)


async def _simulate(demo: Home, now: datetime) -> None:
    with Store(demo, durable=False) as store:
        for story in _STORIES:
            model = Model(name=story.name, provider="simulated", model_id=story.model_id)
            demo.save_model(model)
            panel = load_panel(store, model.panel)
            for days_ago in reversed(range(story.days)):
                early = story.changed_for is not None and days_ago >= story.changed_for
                behaviour = "steady" if early else story.model_id
                started = now - timedelta(days=days_ago, hours=2)
                simulator = Simulator(model, f"{story.name} {days_ago}", behaviour)
                await execute(store, model, panel, provider=simulator, clock=_stopped_at(started))


def _stopped_at(time: datetime) -> Callable[[], datetime]:
    return lambda: time
