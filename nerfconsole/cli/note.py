from datetime import UTC, datetime

import click

from nerfconsole.cli.output import tell
from nerfconsole.config import Home
from nerfconsole.errors import InputError
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import add_note
from nerfconsole.text import storable
from nerfconsole.watch.status import model_status


@click.command()
@click.argument("text")
@click.option("--model", "name", required=True, metavar="N", help="The model's name.")
def command(text: str, name: str) -> None:
    """Put a note on a model's history. It is marked on charts and in reports."""
    if not text.strip():
        raise InputError("The note is empty. Say what happened, in quotes.")
    home = Home.find()
    with Store(home) as store:
        model_status(store, home.config(), name)
        add_note(store, name, datetime.now(UTC), storable(text.strip()))
    tell(f"Noted on {name}.")
