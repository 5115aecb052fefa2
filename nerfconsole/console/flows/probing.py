"""Scores one probe, or all of them, outside the watched series."""

from importlib import import_module
from typing import TYPE_CHECKING

from textual.content import Content

from nerfconsole.console.content import joined, line
from nerfconsole.console.dialogs.confirm import Confirm
from nerfconsole.console.dialogs.pick import Choice, Pick
from nerfconsole.console.flows.running import caps_notice, follow, idle
from nerfconsole.console.screens.scores import ScoresScreen
from nerfconsole.console.threads import in_thread
from nerfconsole.panels.freeze import freeze
from nerfconsole.providers.presets import is_free
from nerfconsole.store.connection import Store
from nerfconsole.watch.status import ModelStatus

if TYPE_CHECKING:
    from nerfconsole.console.app import ConsoleApp

_ALL = "all"


async def probe(app: "ConsoleApp", status: ModelStatus) -> None:
    model = idle(app, status)
    scoring = await in_thread(lambda: import_module("nerfconsole.diagnose.probing"))
    served = {n: p for n, p in scoring.PROBES.items() if not scoring.cannot_serve(model, n)}
    choices = [Choice(name, one.asks) for name, one in served.items()]
    every = Choice(_ALL, f"each of these {len(served)} once, as a score card")
    chosen = await app.push_screen_wait(Pick(f"Probe {model.name}", [*choices, every]))
    if chosen is None:
        return

    def cost(store: Store) -> Content:
        from nerfconsole.runner.budget import estimate

        names = served if chosen == _ALL else [chosen]
        items = [item for name in names for item in scoring.probe_panel(name).items]
        found = estimate(store, model, freeze("probes", items))
        return joined(line(f"{found}."), caps_notice(store), by="\n\n")

    title = f"Probe {model.name}: {chosen}"
    if not is_free(model) and not await app.push_screen_wait(Confirm(title, cost, "run")):
        return
    command = ["diagnose"] if chosen == _ALL else ["probe", chosen]
    page = app.screen
    if not await follow(app, [status], [*command, f"--model={model.name}"]):
        return
    if app.screen is page and page.focused and not page.query("Field"):
        app.push_screen(ScoresScreen(model.name, chosen))
    else:  # the user has moved on, and must not be pulled away
        app.notify(f"{model.name} is scored. Press S on the main screen to see it.")
