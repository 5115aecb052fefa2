import click

from nerfconsole.cli.output import output_option, tell
from nerfconsole.cli.run_rows import print_runs
from nerfconsole.config import Home
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import model_runs
from nerfconsole.store.series import model_names
from nerfconsole.watch.status import model_status, series_boundaries


@click.command()
@click.option("--model", "name", metavar="N", help="Only this model.")
@output_option
def command(name: str | None, output: str) -> None:
    """List every run, oldest first, with its verdict as it stood then."""
    home = Home.find()
    with Store(home) as store:
        names = [model_status(store, home.config(), name).name] if name else model_names(store)
        runs = [run for model in names for run in model_runs(store, model)]
        boundaries = series_boundaries(store, runs)
    print_runs(sorted(runs, key=lambda run: run.started_at), output, boundaries)
    if not runs:
        tell("No runs yet. Start one with `nerfconsole run`.")
