"""The small commands that look after a history: note, rename, remove, forget and backup."""

import sys
from datetime import UTC, datetime
from pathlib import Path

import click
import msgspec

from nerfconsole.cli.output import output_option, print_json, tell
from nerfconsole.config import Home
from nerfconsole.errors import InputError
from nerfconsole.exchange.backup import back_up
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import add_note
from nerfconsole.store.series import model_names
from nerfconsole.text import megabytes, storable
from nerfconsole.watch.housekeeping import (
    describe_holdings,
    forget_history,
    history_to_forget,
    rename_model,
)
from nerfconsole.watch.models import remove_model
from nerfconsole.watch.status import alarm_left_open, model_status


@click.command()
@click.argument("text")
@click.option("--model", "name", required=True, metavar="N", help="The model's name.")
def note(text: str, name: str) -> None:
    """Put a note on a model's history. It is marked on charts and in reports."""
    if not text.strip():
        raise InputError("The note is empty. Say what happened, in quotes.")
    home = Home.find()
    with Store(home) as store:
        model_status(store, home.config(), name)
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
    with Store(Home.find()) as store:
        tell(rename_model(store, old, new))


@click.command()
@click.argument("name")
def remove(name: str) -> None:
    """Stop watching a model. Its history stays, for `history` and `export`."""
    with Store(Home.find()) as store:
        remove_model(store, name)
        warning = alarm_left_open(store, name) if name in model_names(store) else None
    tell(f"No longer watching {name}. Its history stays.")
    if warning:
        tell(warning)


@click.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@output_option
def forget(name: str, yes: bool, output: str) -> None:
    """Delete a model's history for good: its runs, replies, accepts, flags, notes and alerts.

    A watched model stays watched, and builds a new baseline.
    """
    home = Home.find()
    with Store(home) as store:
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
    if name in home.config().models:
        tell("It is still watched, and builds a new baseline. `nerfconsole remove` stops that.")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@output_option
def backup(file: Path, force: bool, output: str) -> None:
    """Copy the store to FILE, even during a run.

    The copy holds every model's history and your own panels. It does not hold config.toml.
    """
    with Store(Home.find()) as store:
        size = back_up(store, file, overwrite=force)
    if output == "json":
        print_json({"path": str(file.absolute()), "bytes": size})
    else:
        tell(f"Copied the store to {file} ({megabytes(size)}).")
