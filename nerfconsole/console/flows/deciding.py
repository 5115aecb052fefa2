"""The user's decisions, which are all that the console writes to the store, and exports."""

from typing import TYPE_CHECKING

from nerfconsole.console.base import BaseConsole
from nerfconsole.console.content import MUTED, ago, joined, line, plain
from nerfconsole.console.dialogs.dialog import Confirm, Prompt
from nerfconsole.console.dialogs.export import ExportDialog
from nerfconsole.console.keys import key_for
from nerfconsole.console.workers import with_store
from nerfconsole.errors import InputError
from nerfconsole.records import Series
from nerfconsole.store.alerts import mark_seen
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import accepts, add_note
from nerfconsole.text import storable
from nerfconsole.watch.status import ModelStatus

if TYPE_CHECKING:
    from nerfconsole.watch.baselines import BaselineChange


async def accept(app: BaseConsole, status: ModelStatus) -> None:
    series, latest = status.series, status.latest
    if series is None or latest is None:
        raise InputError(f"{status.name} has no runs to accept. Press {key_for('run')} to run it.")
    ends = "The incident ends and stays in the history. " if status.verdict.open_incident else ""
    text = plain(
        f"{ends}From now on, runs are compared with how the model behaves at present, and no"
        f" longer with how it began. You can undo this with {key_for('undo_accept')}."
    )
    if not await app.push_screen_wait(Confirm(f"Accept {status.name}", text, "accept")):
        return

    def decide(store: Store) -> "BaselineChange":
        from nerfconsole.watch.baselines import accept_baseline

        return accept_baseline(store, status.name, app.clock())

    _tell(app, await app.write(decide))


async def undo_accept(app: BaseConsole, status: ModelStatus) -> None:
    series = status.series
    made = await with_store(app.home, lambda store: accepts(store, series.id) if series else {})
    if not made:
        raise InputError(f"{status.name} has no accepted baseline to undo.")
    text = plain(
        "The baseline goes back to what it was before the latest accept, and the runs since then"
        " are judged again."
    )
    if not await app.push_screen_wait(Confirm(f"Undo the accept of {status.name}", text, "undo")):
        return

    def decide(store: Store) -> "BaselineChange":
        from nerfconsole.watch import baselines

        return baselines.undo_accept(store, status.name)

    _tell(app, await app.write(decide))


def _tell(app: BaseConsole, change: "BaselineChange") -> None:
    app.notify(change.message)
    for warning in change.warnings:
        app.complain(warning)


async def note(app: BaseConsole, status: ModelStatus) -> None:
    about = plain("Say what happened today. It is marked on the charts and in reports.")
    if text := await app.push_screen_wait(Prompt(f"Note on {status.name}", about, "save")):
        await app.write(lambda store: add_note(store, status.name, app.clock(), storable(text)))
        app.notify(f"Noted on {status.name}.")


async def read_alerts(app: BaseConsole) -> None:
    alerts, now = app.board.alerts, app.board.now
    if not alerts:
        app.notify("There are no new alerts.")
        return
    entries = (
        joined(
            joined(line(alert.model, "bold"), plain(ago(alert.time, now), MUTED)),
            line(alert.text, limit=2000),
            *(line(f"Not delivered by {by}: {why}", MUTED) for by, why in alert.failures.items()),
            by="\n",
        )
        for alert in reversed(alerts)
    )
    if await app.push_screen_wait(Confirm("Alerts", joined(*entries, by="\n\n"), "mark as read")):
        await app.write(lambda store: mark_seen(store, alerts))


async def toggle_flag(app: BaseConsole, series: Series, item: str, *, flagged: bool) -> None:
    reason = None
    if not flagged:
        about = plain(
            "Flag an item whose answer key is wrong or unclear. The verdict is then given both"
            " with and without it. Why? (optional)"
        )
        reason = await app.push_screen_wait(Prompt("Flag this item", about, "flag"))
        if reason is None:
            return

    def decide(store: Store) -> None:
        from nerfconsole.watch.audit import flag_item, unflag_item

        if reason is None:
            unflag_item(store, series, item)
        else:
            flag_item(store, series, item, reason)

    await app.write(decide)


async def correct_key(app: BaseConsole, series: Series, item: str, target: str) -> None:
    about = plain("Give the right answer. Every stored reply to this item is graded again.")
    typed = await app.push_screen_wait(Prompt("Correct this item's key", about, "save", target))
    if typed is None or typed == target:
        return

    def decide(store: Store) -> int:
        from nerfconsole.watch import audit

        return audit.correct_key(store, series, item, typed).changed

    changed = await app.write(decide)
    app.notify(f"The key is corrected. Outcomes that changed: {changed:,}.")


async def export(app: BaseConsole, status: ModelStatus) -> None:
    if status.latest is None:
        raise InputError(
            f"{status.name} has no finished run to export. Press {key_for('run')} to run it."
        )
    dialog = ExportDialog(app.home, status.name, f"{app.clock():%Y-%m-%d}")
    app.push_screen(dialog, app.tell_written)
