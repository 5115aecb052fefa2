"""The commands that look after a history: accept, note, rename, remove, forget and backup."""

import sys
from datetime import UTC, datetime
from pathlib import Path

import click
import msgspec

from nerfconsole.cli.options import output_option
from nerfconsole.cli.output import open_store, print_blocks, print_json, print_text, tell
from nerfconsole.documents.blocks import Paragraph, Toned
from nerfconsole.errors import InputError
from nerfconsole.exchange.backup import back_up
from nerfconsole.records import GLYPHS
from nerfconsole.store.decisions import add_note
from nerfconsole.store.series import model_names
from nerfconsole.text import megabytes, storable
from nerfconsole.watch.baselines import accept_baseline, undo_accept
from nerfconsole.watch.housekeeping import (
    describe_holdings,
    forget_history,
    history_to_forget,
    rename_model,
)
from nerfconsole.watch.models import remove_model
from nerfconsole.watch.status import alarm_left_open, model_status


@click.command()
@click.option("--model", "name", required=True, metavar="N", help="The model's name.")
@click.option("--undo", is_flag=True, help="Take back the latest accept.")
@output_option
def accept(name: str, undo: bool, output: str) -> None:
    """Take a model's present behaviour as its new baseline.

    An open incident ends, and stays in the history. The runs since the change become the
    baseline for later ones. If nothing has moved, the baseline stays as it is. After --undo, the
    runs since the accept are judged again, against the earlier baseline.
    """
    store = open_store()
    change = undo_accept(store, name) if undo else accept_baseline(store, name, datetime.now(UTC))
    verdict = model_status(store, store.home.config(), name).verdict
    tell(*change.warnings)
    if output == "json":
        print_json(
            {
                "model": name,
                "accepted": change.changed and not undo,
                "undone": undo,
                "verdict": verdict.state,
                "baseline_since": verdict.since and verdict.since.isoformat(),
                "sentence": verdict.sentence,
            }
        )
        return
    tell(change.message)
    print_blocks([Paragraph(Toned(f"{GLYPHS[verdict.state]} {verdict.label}", verdict.state))])
    print_text(verdict.sentence)


@click.command()
@click.argument("text")
@click.option("--model", "name", required=True, metavar="N", help="The model's name.")
def note(text: str, name: str) -> None:
    """Put a note on a model's history. It is marked on charts and in reports."""
    if not text.strip():
        raise InputError("The note is empty. Say what happened, in quotes.")
    store = open_store()
    model_status(store, store.home.config(), name)
    add_note(store, name, datetime.now(UTC), storable(text.strip()))
    tell(f"Noted on {name}.")


@click.command()
@click.argument("old")
@click.argument("new")
def rename(old: str, new: str) -> None:
    """Rename a model, in config.toml and in its history.

    If you have changed the name in config.toml by hand, this gives NEW the history of OLD, even
    when NEW has been run since.
    """
    tell(rename_model(open_store(), old, new))


@click.command()
@click.argument("name")
def remove(name: str) -> None:
    """Stop watching a model. Its history stays, for `history` and `export`."""
    store = open_store()
    remove_model(store, name)
    warning = alarm_left_open(store, name) if name in model_names(store) else None
    tell(f"No longer watching {name}. Its history stays.", warning)


@click.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@output_option
def forget(name: str, yes: bool, output: str) -> None:
    """Delete a model's history for good: its runs, replies, accepts, flags, notes and alerts.

    A watched model stays watched, and builds a new baseline.
    """
    store = open_store()
    if not yes:
        held = describe_holdings(history_to_forget(store, name))
        tell(f"This deletes the history of {name} for good: {held}.")
        if not sys.stdin.isatty():
            raise InputError("Nothing was deleted. Pass --yes to delete it.")
        click.confirm("Delete it?", abort=True, err=True)
    deleted = forget_history(store, name)
    if output == "json":
        print_json({"model": name, **msgspec.to_builtins(deleted)})
        return
    tell(f"Deleted the history of {name}: {describe_holdings(deleted)}.")
    if name in store.home.config().models:
        tell("It is still watched, and builds a new baseline. `nerfconsole remove` stops that.")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@output_option
def backup(file: Path, force: bool, output: str) -> None:
    """Copy the store to FILE, even during a run.

    The copy holds every model's history and your own panels. It does not hold config.toml.
    """
    size = back_up(open_store(), file, overwrite=force)
    if output == "json":
        print_json({"path": str(file.absolute()), "bytes": size})
    else:
        tell(f"Copied the store to {file} ({megabytes(size)}).")
