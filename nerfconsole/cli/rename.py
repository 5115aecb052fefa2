import click

from nerfconsole.cli.output import tell
from nerfconsole.config import Home
from nerfconsole.store.connection import Store
from nerfconsole.watch.housekeeping import rename_model


@click.command()
@click.argument("old")
@click.argument("new")
def command(old: str, new: str) -> None:
    """Rename a model, in config.toml and in its history.

    If you have changed the name in config.toml by hand, this gives NEW the history of OLD, even
    when NEW has been run since.
    """
    with Store(Home.find()) as store:
        tell(rename_model(store, old, new))
