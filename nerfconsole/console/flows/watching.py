"""Which models are watched: adding, editing and removing them, and the demo's own."""

from itertools import count

from msgspec.structs import replace

from nerfconsole.config import Home
from nerfconsole.console.base import BaseConsole
from nerfconsole.console.content import plain
from nerfconsole.console.dialogs.dialog import Confirm
from nerfconsole.console.dialogs.model_fields import provider_choices
from nerfconsole.console.dialogs.model_form import ModelForm
from nerfconsole.console.dialogs.pick import Pick
from nerfconsole.console.flows.running import check_idle, watched
from nerfconsole.console.workers import in_thread
from nerfconsole.errors import InputError
from nerfconsole.records import Model
from nerfconsole.watch.models import add_model, remove_model
from nerfconsole.watch.status import ModelStatus


async def add(app: BaseConsole) -> None:
    if app.demo:
        text = plain(
            "The demo has a store of its own, made afresh each day. Your models go in yours."
        )
        if not await app.push_screen_wait(Confirm("Add a model", text, "leave the demo")):
            return
        app.switch_home(app.own_home, demo=False)
    app.home.config()
    provider = await app.push_screen_wait(Pick("Add a model: its provider", provider_choices()))
    if provider and (model := await app.push_screen_wait(ModelForm(app.home, provider))):
        await app.reread()
        app.select_model(model.name)


async def watch(app: BaseConsole, model: Model) -> None:
    """Adds the model under a name that is free, unless it is watched already, and goes to it."""
    if app.demo and model.provider != "simulated":
        raise InputError("The demo watches only simulated models. Leave it, and add this one.")
    models = app.home.config().models
    alike = (m.name for m in models.values() if replace(m, name=model.name) == model)
    name = next(alike, None)
    if name is None:
        taken = {*models, *(status.name for status in app.board.statuses)}
        names = (model.name if n == 1 else f"{model.name}-{n}" for n in count(1))
        named = replace(model, name=(name := next(n for n in names if n not in taken)))
        await app.write(lambda store: add_model(store, named))
    app.go_home()
    app.select_model(name)
    app.notify(f"{name} is watched. Nothing is sent until you run it.")


async def edit(app: BaseConsole, status: ModelStatus) -> None:
    model = watched(app, status)
    if await app.push_screen_wait(ModelForm(app.home, model.provider, model)):
        app.jobs.failures.pop(model.name, None)
        await app.reread()


async def remove(app: BaseConsole, status: ModelStatus) -> None:
    name = status.name
    check_idle(app, status)
    text = plain("Its history stays in the store, and returns if you add it again as it was.")
    if await app.push_screen_wait(Confirm(f"Stop watching {name}", text, "stop watching")):
        await app.write(lambda store: remove_model(store, name))


async def toggle_demo(app: BaseConsole) -> None:
    if app.demo:
        app.switch_home(app.own_home, demo=False)
        return

    def prepare() -> Home:
        from nerfconsole.watch.demo import prepare_demo

        return prepare_demo(app.own_home)

    app.notify("Simulating a few weeks of runs…", timeout=60)
    try:
        demo = await in_thread(prepare)
    finally:
        app.clear_notifications()
    # Another screen would go on showing, and a form would save to, the wrong store.
    if len(app.screen_stack) == 1:
        app.switch_home(demo, demo=True)
