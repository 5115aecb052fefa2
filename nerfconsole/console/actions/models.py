"""Which models are watched: adding, editing, renaming, removing and backing them up."""

from itertools import count

from msgspec.structs import replace
from rich.text import Text

from nerfconsole.agent_logs.records import Timeline
from nerfconsole.console.actions.runs import check_idle, configured_model
from nerfconsole.console.commands import key_for
from nerfconsole.console.content import WARN, line, paragraphs, plain
from nerfconsole.console.dialogs.dialog import Confirm, Prompt
from nerfconsole.console.dialogs.export import SaveDialog, Saving
from nerfconsole.console.session import Session, ShowModel
from nerfconsole.errors import InputError
from nerfconsole.records import Model
from nerfconsole.store.connection import Store
from nerfconsole.watch.models import add_model, remove_model, with_budget
from nerfconsole.watch.status import ModelStatus


async def add(app: Session) -> ModelStatus | None:
    from nerfconsole.console.dialogs.model_form import ModelForm, choose_route

    if app.demo:
        text = "The demo has a store of its own, made afresh each day. Your models go in yours."
        if not await app.push_screen_wait(Confirm("Add a model", text, "leave the demo")):
            return None
        app.toggle_demo()
    app.home.config()
    route = await choose_route(app, "Add a model")
    if not (route and (model := await app.push_screen_wait(ModelForm(route)))):
        return None
    await app.reread()
    return app.board.find(model.name)


async def watch(app: Session, model: Model) -> None:
    """Adds the model under a name that is free, unless it is watched already, and goes to it."""
    if app.demo and model.provider != "simulated":
        raise InputError("The demo watches only simulated models. Leave it, and add this one.")
    models = app.home.config().models
    alike = (m.name for m in models.values() if replace(m, name=model.name, budget=None) == model)
    name = next(alike, None)
    if name is None:
        taken = {*models, *(status.name for status in app.board.statuses)}
        names = (model.name if n == 1 else f"{model.name}-{n}" for n in count(1))
        named = replace(model, name=(name := next(n for n in names if n not in taken)))
        await app.write(
            lambda store: add_model(store, with_budget(store.home.config(), named, None))
        )
    app.post_message(ShowModel(name))
    app.notify(f"{name} is watched. Nothing is sent until you run it.")


async def watch_agent(app: Session, timeline: Timeline) -> None:
    """Logs cannot show that answers got worse. A panel, asked through the same CLI, can."""
    provider, model_id, effort = timeline.provider, timeline.model, timeline.effort
    if not (provider and model_id):
        raise InputError(f"{timeline.agent} cannot be asked from here. Add its model by its API.")
    name = f"{model_id}-{effort}" if effort else model_id
    if app.demo:
        provider, model_id = "simulated", "low-effort"
    await watch(app, Model(name=name, provider=provider, model_id=model_id, effort=effort))


async def edit(app: Session, status: ModelStatus) -> None:
    from nerfconsole.console.dialogs.model_form import ModelForm

    model = configured_model(app, status)
    if await app.push_screen_wait(ModelForm(model, editing=True)):
        app.jobs.failures.pop(model.name, None)
        await app.reread()


async def remove(app: Session, status: ModelStatus) -> None:
    name = status.name
    check_idle(app, status)
    text = "Its history stays in the store, and returns if you add it again as it was."
    if await app.push_screen_wait(Confirm(f"Stop watching {name}", text, "stop watching")):
        await app.write(remove_model, name)


async def rename(app: Session, status: ModelStatus) -> None:
    old = status.name
    check_idle(app, status)
    about = "Its history, notes and baseline go with it to the new name."
    new = await app.push_screen_wait(Prompt(f"Rename {old}", about, "rename", old))
    if new and new != old:
        from nerfconsole.watch.housekeeping import rename_model

        app.notify(await app.write(rename_model, old, new))
        app.post_message(ShowModel(new))


async def forget(app: Session, status: ModelStatus) -> None:
    from nerfconsole.watch.housekeeping import describe_holdings, forget_history, history_to_forget

    name = status.name

    # The dialog opens even to refuse: a name typed ahead would otherwise be read as commands.
    def text(store: Store) -> Text:
        check_idle(app, status)
        held = describe_holdings(history_to_forget(store, name))
        after = "It stays watched, and builds a new baseline. " if status.model else ""
        return paragraphs(
            plain(f"This deletes {held}, for good.", f"bold {WARN}"),
            plain(f"{after}To keep a copy, cancel and press {key_for('backup')} first."),
            plain("To go on, type its name: ") + line(name, "bold"),
        )

    prompt = Prompt(f"Forget the history of {name}", app.read(text), "delete")
    if (typed := await app.push_screen_wait(prompt)) is None:
        return
    if typed != name:
        raise InputError(f"Nothing was deleted, since you did not type {name}.")
    deleted = describe_holdings(await app.write(forget_history, name))
    app.notify(f"Deleted the history of {name}: {deleted}.")


async def backup(app: Session) -> None:
    def write(store: Store, how: Saving) -> None:
        from nerfconsole.exchange.backup import back_up

        back_up(store, how.path, overwrite=how.overwrite)

    formats = {".db": "every history and your own panels, but not config.toml"}
    app.push_screen(SaveDialog("Back up the store", "nerfconsole", formats, write))
