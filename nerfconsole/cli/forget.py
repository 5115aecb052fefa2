import sys

import click
import msgspec

from nerfconsole.cli.output import output_option, print_json, tell
from nerfconsole.config import Home
from nerfconsole.errors import InputError
from nerfconsole.store.connection import Store
from nerfconsole.watch.housekeeping import describe_holdings, forget_history, history_to_forget


@click.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@output_option
def command(name: str, yes: bool, output: str) -> None:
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
