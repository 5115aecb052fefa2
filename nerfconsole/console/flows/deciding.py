"""The user's decisions, which are all that the console itself writes to the store."""

from typing import TYPE_CHECKING

from nerfconsole.console.content import MUTED, ago, joined, line, plain
from nerfconsole.console.dialogs.confirm import Confirm
from nerfconsole.console.dialogs.prompt import Prompt
from nerfconsole.console.threads import with_store
from nerfconsole.errors import InputError
from nerfconsole.records import ALARMS, Series
from nerfconsole.store.alerts import mark_seen
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import add_note
from nerfconsole.text import storable
from nerfconsole.watch.status import ModelStatus

if TYPE_CHECKING:
    from nerfconsole.console.app import ConsoleApp


async def accept(app: "ConsoleApp", status: ModelStatus) -> None:
    series, latest = status.series, status.latest
    if series is None or latest is None:
        raise InputError(f"{status.name} has no runs to accept. Press r to run it.")
    ends = "The incident ends and stays in the history. " * (status.verdict.state in ALARMS)
    text = plain(
        f"{ends}From now on, runs are compared with how the model behaves at present, and no"
        " longer with how it began. This cannot be undone, so export any report first."
    )
    if not await app.push_screen_wait(Confirm(f"Accept {status.name}", text, "accept")):
        return

    def decide(store: Store) -> tuple[str, list[str]]:
        from nerfconsole.alerts.events import raise_alerts
        from nerfconsole.verdicts import judge

        config = store.home.config()
        done = judge.acceptance(status.name, judge.accept(store, series.id, app.clock()))
        return done, raise_alerts(store, config, latest)

    done, warnings = await with_store(app.home, decide, must_finish=True)
    await app.reread()
    app.notify(done)
    for warning in warnings:
        app.complain(warning)


async def note(app: "ConsoleApp", status: ModelStatus) -> None:
    about = plain("Say what happened today. It is marked on the charts and in reports.")
    if text := await app.push_screen_wait(Prompt(f"Note on {status.name}", about, "save")):
        await with_store(
            app.home,
            lambda store: add_note(store, status.name, app.clock(), storable(text)),
            must_finish=True,
        )
        await app.reread()
        app.notify(f"Noted on {status.name}.")


async def read_alerts(app: "ConsoleApp") -> None:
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
        await with_store(app.home, lambda store: mark_seen(store, alerts), must_finish=True)
        await app.reread()


async def toggle_flag(app: "ConsoleApp", series: Series, item: str, *, flagged: bool) -> None:
    reason = None
    if not flagged:
        about = plain(
            "Flag an item whose answer key is wrong or unclear. The verdict is then given both"
            " with and without it. Why? (optional)"
        )
        reason = await app.push_screen_wait(Prompt(f"Flag {item}", about, "flag"))
        if reason is None:
            return

    def decide(store: Store) -> None:
        from nerfconsole.watch.audit import flag_item, unflag_item

        if reason is None:
            unflag_item(store, series, item)
        else:
            flag_item(store, series, item, reason)

    await with_store(app.home, decide, must_finish=True)
    await app.reread()


async def correct_key(app: "ConsoleApp", series: Series, item: str, target: str) -> None:
    about = plain("Give the right answer. Every stored reply to this item is graded again.")
    typed = await app.push_screen_wait(Prompt(f"Correct the key of {item}", about, "save", target))
    if typed is None or typed == target:
        return

    def decide(store: Store) -> int:
        from nerfconsole.watch import audit

        return audit.correct_key(store, series, item, typed).changed

    changed = await with_store(app.home, decide, must_finish=True)
    await app.reread()
    app.notify(f"The key is corrected. Outcomes that changed: {changed:,}.")
