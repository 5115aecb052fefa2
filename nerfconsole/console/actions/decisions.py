"""The user's decisions about a history, and the reports that are made of it.

What judges a series loads numpy, so it is imported once the user has decided.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from rich.text import Text

from nerfconsole.console.commands import key_for
from nerfconsole.console.content import MUTED, ago, joined, line, lines, paragraphs, plain
from nerfconsole.console.dialogs.dialog import Choice, Confirm, Pick, Prompt
from nerfconsole.console.dialogs.export import SaveDialog, Saving
from nerfconsole.console.session import Session
from nerfconsole.errors import InputError
from nerfconsole.store.agent_logs import set_agreement
from nerfconsole.store.alerts import mark_seen
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import accepts, add_note
from nerfconsole.text import storable
from nerfconsole.watch.status import ModelStatus

_TERMS = (
    "The console and the schedule then read your agents' logs as they grow, and alert you to a"
    " change. Nothing is sent. Only counts are kept: no prompt, reply or path."
)
_FORMATS = {
    ".md": "report, short enough to paste into an issue",
    ".html": "report with charts, in one file",
    ".zip": "report, every sample, the panel and checksums",
    ".csv": "samples, for a spreadsheet",
    ".jsonl": "samples, with every field",
}


async def accept(app: Session, status: ModelStatus) -> None:
    _check_has_run(status)
    ends = "The incident ends and stays in the history. " if status.verdict.open_incident else ""
    text = (
        f"{ends}From now on, runs are compared with how the model behaves at present, and no"
        f" longer with how it began. You can undo this with {key_for('undo_accept')}."
    )
    if await app.push_screen_wait(Confirm(f"Accept {status.name}", text, "accept")):
        from nerfconsole.watch.baselines import accept_baseline

        change = await app.write(accept_baseline, status.name, app.clock())
        app.notify(change.message)
        app.complain(*change.warnings)


async def undo_accept(app: Session, status: ModelStatus) -> None:
    def text(store: Store) -> Text:
        if not (status.series and accepts(store, status.series.id)):
            raise InputError(f"{status.name} has no accepted baseline to undo.")
        return plain(
            "The baseline goes back to what it was before the latest accept, and the runs since"
            " then are judged again."
        )

    title = f"Undo the accept of {status.name}"
    if await app.push_screen_wait(Confirm(title, app.read(text), "undo")):
        from nerfconsole.watch import baselines

        change = await app.write(baselines.undo_accept, status.name)
        app.notify(change.message)
        app.complain(*change.warnings)


async def note(app: Session, status: ModelStatus) -> None:
    about = "Say what happened today. It is marked on the charts and in reports."
    if text := await app.push_screen_wait(Prompt(f"Note on {status.name}", about, "save")):
        await app.write(add_note, status.name, app.clock(), storable(text))
        app.notify(f"Noted on {status.name}.")


async def read_alerts(app: Session) -> None:
    alerts, now = app.board.alerts, app.board.now
    if not alerts:
        app.notify("There are no new alerts.")
        return
    entries = (
        lines(
            joined(line(alert.model, "bold"), plain(ago(alert.time, now), MUTED)),
            line(alert.text),
            *(line(f"Not delivered by {by}: {why}", MUTED) for by, why in alert.failures.items()),
        )
        for alert in reversed(alerts)
    )
    if await app.push_screen_wait(Confirm("Alerts", paragraphs(*entries), "mark as read")):
        await app.write(mark_seen, alerts)


async def mark_looked_at(app: Session, name: str) -> None:
    if alerts := [alert for alert in app.board.alerts if alert.model == name]:
        await app.write(mark_seen, alerts)


async def ask_agreement(app: Session) -> bool:
    """May the agents' logs be read unasked? Returns whether the user answered."""
    choices = [
        Choice(True, "each agent gets a row, with its findings", "Keep them current"),
        Choice(False, "logs are read only when you open them", "No"),
    ]
    pick = Pick("Coding agents on the main screen?", choices, plain(_TERMS))
    if (agreed := await app.push_screen_wait(pick)) is not None:
        await app.write(set_agreement, agreed)
        app.refresh_agents()
    return agreed is not None


async def export(app: Session, status: ModelStatus) -> None:
    def write(store: Store, how: Saving) -> None:
        from nerfconsole.exchange.export import export

        shown = {"text": how.text, "include_private": how.private, "overwrite": how.overwrite}
        export(store, store.home.config(), name, how.path, progress=how.progress, **shown)

    _check_has_run(status)
    name, own = status.name, "In a report, your own prompts, notes and settings"
    app.push_screen(
        SaveDialog(f"Export {name}", name, _FORMATS, write, text="Prompts and replies", private=own)
    )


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
