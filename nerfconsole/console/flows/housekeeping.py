"""Renaming a model, forgetting its history, and backing up the store."""

from pathlib import Path

from textual.content import Content

from nerfconsole.console.base import BaseConsole
from nerfconsole.console.content import WARN, joined, line, plain
from nerfconsole.console.dialogs.dialog import Prompt
from nerfconsole.console.dialogs.export import SaveDialog
from nerfconsole.console.dialogs.pick import Choice
from nerfconsole.console.flows.running import check_idle
from nerfconsole.console.keys import key_for
from nerfconsole.console.workers import with_store
from nerfconsole.errors import InputError
from nerfconsole.exchange.backup import back_up
from nerfconsole.records import Progress
from nerfconsole.store.connection import Store
from nerfconsole.watch.housekeeping import (
    describe_holdings,
    forget_history,
    history_to_forget,
    rename_model,
)
from nerfconsole.watch.status import ModelStatus


async def rename(app: BaseConsole, status: ModelStatus) -> None:
    old = status.name
    check_idle(app, status)
    about = plain("Its history, notes and baseline go with it to the new name.")
    new = await app.push_screen_wait(Prompt(f"Rename {old}", about, "rename", old))
    if new and new != old:
        app.notify(await app.write(lambda store: rename_model(store, old, new)))
        app.select_model(new)


async def forget(app: BaseConsole, status: ModelStatus) -> None:
    name = status.name

    # The dialog opens first: a name typed ahead of it would otherwise be read as commands.
    async def text() -> Content:
        check_idle(app, status)
        held = await with_store(app.home, lambda store: history_to_forget(store, name))
        after = "It stays watched, and builds a new baseline. " if status.model else ""
        return joined(
            plain(f"This deletes {describe_holdings(held)}, for good.", f"bold {WARN}"),
            plain(f"{after}To keep a copy, cancel and press {key_for('backup')} first."),
            plain("To go on, type its name: ") + line(name, "bold"),
            by="\n\n",
        )

    typed = await app.push_screen_wait(Prompt(f"Forget the history of {name}", text, "delete"))
    if typed is None:
        return
    if typed != name:
        raise InputError(f"Nothing was deleted, since you did not type {name}.")
    held = await app.write(lambda store: forget_history(store, name))
    app.notify(f"Deleted the history of {name}: {describe_holdings(held)}.")


async def backup(app: BaseConsole) -> None:
    def write(store: Store, path: Path, overwrite: bool, _progress: Progress) -> None:
        back_up(store, path, overwrite=overwrite)

    formats = [Choice(".db", "every history and your own panels, but not config.toml")]
    stem = f"nerfconsole {app.clock():%Y-%m-%d}"
    dialog = SaveDialog(app.home, "Back up the store", stem, formats, write)
    app.push_screen(dialog, app.tell_written)
