import click

from nerfconsole.cli.output import output_option, tell
from nerfconsole.cli.run_rows import print_runs
from nerfconsole.config import Home
from nerfconsole.store.connection import Store
from nerfconsole.watch.results import run_history


@click.command()
@click.option("--model", "name", metavar="N", help="Only this model.")
@output_option
def command(name: str | None, output: str) -> None:
    """List every run, oldest first, with its verdict as it stood then."""
    home = Home.find()
    with Store(home) as store:
        runs = run_history(store, home.config(), name)
    print_runs(runs, output)
    if not runs:
        tell("No runs yet. Start one with `nerfconsole run`.")
