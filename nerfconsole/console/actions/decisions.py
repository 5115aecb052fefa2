"""The user's decisions about a history, and the reports that are made of it."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from rich.text import Text

from nerfconsole.console.commands import key_for
from nerfconsole.console.content import MUTED, ago, joined, line, plain
from nerfconsole.console.dialogs.dialog import Confirm, Prompt
from nerfconsole.console.dialogs.export import ExportDialog
from nerfconsole.console.session import Session
from nerfconsole.errors import InputError
from nerfconsole.records import Series
from nerfconsole.store.alerts import mark_seen
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import accepts, add_note
from nerfconsole.store.series import still_stored
from nerfconsole.text import storable
from nerfconsole.watch.status import ModelStatus

if TYPE_CHECKING:
    from nerfconsole.watch.baselines import BaselineChange


async def accept(app: Session, status: ModelStatus) -> None:
    if status.latest is None and not status.verdict.carried:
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


async def undo_accept(app: Session, status: ModelStatus) -> None:
    series = status.series

    def text(store: Store) -> Text:
        if not (series and accepts(store, series.id)):
            raise InputError(f"{status.name} has no accepted baseline to undo.")
        return plain(
            "The baseline goes back to what it was before the latest accept, and the runs since"
            " then are judged again."
        )

    title = f"Undo the accept of {status.name}"
    if not await app.push_screen_wait(Confirm(title, partial(app.read, text), "undo")):
        return

    def decide(store: Store) -> "BaselineChange":
        from nerfconsole.watch import baselines

        return baselines.undo_accept(store, status.name)

    _tell(app, await app.write(decide))


def _tell(app: Session, change: "BaselineChange") -> None:
    app.notify(change.message)
    for warning in change.warnings:
        app.complain(warning)


async def note(app: Session, status: ModelStatus) -> None:
    about = plain("Say what happened today. It is marked on the charts and in reports.")
    if text := await app.push_screen_wait(Prompt(f"Note on {status.name}", about, "save")):
        await app.write(lambda store: add_note(store, status.name, app.clock(), storable(text)))
        app.notify(f"Noted on {status.name}.")


async def read_alerts(app: Session) -> None:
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


async def toggle_flag(app: Session, series: Series, item: str, *, flagged: bool) -> None:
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

        _check_stored(store, series)
        if reason is None:
            unflag_item(store, series, item)
        else:
            flag_item(store, series, item, reason)

    await app.write(decide)


async def correct_key(app: Session, series: Series, item: str, target: str) -> None:
    about = plain("Give the right answer. Every stored reply to this item is graded again.")
    typed = await app.push_screen_wait(Prompt("Correct this item's key", about, "save", target))
    if typed is None or typed == target:
        return

    def decide(store: Store) -> int:
        from nerfconsole.watch import audit

        _check_stored(store, series)
        return audit.correct_key(store, series, item, typed).changed

    changed = await app.write(decide)
    app.notify(f"The key is corrected. Outcomes that changed: {changed:,}.")


def _check_stored(store: Store, series: Series) -> None:
    if not still_stored(store, series):
        raise InputError(f"The history of {series.model} was deleted or renamed meanwhile.")


async def mark_looked_at(app: Session, name: str) -> None:
    if alerts := [alert for alert in app.board.alerts if alert.model == name]:
        await app.write(lambda store: mark_seen(store, alerts))


async def export(app: Session, status: ModelStatus) -> None:
    _check_has_run(status)
    app.push_screen(ExportDialog(status.name, f"{app.clock():%Y-%m-%d}"), app.tell_written)


async def copy_report(app: Session, status: ModelStatus) -> None:
    """As `export` writes it by default, with nothing private in it."""

    def report(store: Store) -> str:
        from nerfconsole.exchange.export import export

        with TemporaryDirectory(dir=store.home.path) as folder:
            export(store, store.home.config(), status.name, path := Path(folder, "report.md"))
            return path.read_text("utf-8")

    _check_has_run(status)
    app.copy(await app.read(report), f"report on {status.name}")


def _check_has_run(status: ModelStatus) -> None:
    if status.latest is None and not status.verdict.carried:
        raise InputError(f"{status.name} has no finished run. Press {key_for('run')} to run it.")
