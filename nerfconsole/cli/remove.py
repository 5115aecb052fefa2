import click

from nerfconsole.cli.output import tell
from nerfconsole.config import Home
from nerfconsole.store.connection import Store
from nerfconsole.store.series import model_names
from nerfconsole.watch.models import remove_model
from nerfconsole.watch.status import alarm_left_open


@click.command()
@click.argument("name")
def command(name: str) -> None:
    """Stop watching a model. Its history stays, for `history` and `export`."""
    with Store(Home.find()) as store:
        remove_model(store, name)
        warning = alarm_left_open(store, name) if name in model_names(store) else None
    tell(f"No longer watching {name}. Its history stays.")
    if warning:
        tell(warning)
