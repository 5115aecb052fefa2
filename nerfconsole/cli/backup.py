from pathlib import Path

import click

from nerfconsole.cli.output import output_option, print_json, tell
from nerfconsole.config import Home
from nerfconsole.exchange.backup import back_up
from nerfconsole.store.connection import Store
from nerfconsole.text import megabytes


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@output_option
def command(file: Path, force: bool, output: str) -> None:
    """Copy the store to FILE, even during a run.

    The copy holds every model's history and your own panels. It does not hold config.toml.
    """
    with Store(Home.find()) as store:
        size = back_up(store, file, overwrite=force)
    if output == "json":
        print_json({"path": str(file.absolute()), "bytes": size})
    else:
        tell(f"Copied the store to {file} ({megabytes(size)}).")
