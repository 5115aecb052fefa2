import click

from nerfconsole.cli.output import tell
from nerfconsole.config import Home
from nerfconsole.store.connection import Store
from nerfconsole.watch.models import remove_model


@click.command()
@click.argument("name")
def command(name: str) -> None:
    """Stop watching a model. Its history stays, for `history` and `export`."""
    with Store(Home.find()) as store:
        remove_model(store, name)
    tell(f"No longer watching {name}. Its history stays.")
