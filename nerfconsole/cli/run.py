import asyncio

import click

from nerfconsole.agent_logs.logs import refresh_agents
from nerfconsole.cli.history import print_runs
from nerfconsole.cli.options import dry_run_option, output_option
from nerfconsole.cli.output import open_store, print_json, print_text, progress_bars, tell
from nerfconsole.config import Config
from nerfconsole.crashes import record_crash
from nerfconsole.errors import NerfError
from nerfconsole.store.agent_logs import agreement
from nerfconsole.store.connection import Store
from nerfconsole.watch.batch import RunBatch
from nerfconsole.watch.results import run_results
from nerfconsole.watch.status import model_status


@click.command()
@click.option("--model", "names", multiple=True, metavar="N", help="Only this model. Repeatable.")
@click.option("--times", type=click.IntRange(1), default=1, metavar="K", help="K runs in a row.")
@dry_run_option
@click.option(
    "--scheduled",
    is_flag=True,
    help="Ask what each model's plan has due, and alert if runs keep failing.",
)
@output_option
def command(
    names: tuple[str, ...], times: int, dry_run: bool, scheduled: bool, output: str
) -> None:
    """Ask each model its panel now, resuming an unfinished run first. Never prompts."""
    store = open_store()
    config = store.home.config()
    if scheduled and not dry_run and agreement(store):
        _refresh_agents(store, config)
        if not (names or config.models):
            print_runs([], output)
            return
    batch = RunBatch(store, config, names, scheduled=scheduled, dry_run=dry_run)
    tell(*batch.new_series())
    if dry_run:
        costs = batch.costs(times)
        if output == "json":
            print_json(costs)
        else:
            for cost in costs:
                print_text(f"{cost.model}: {cost}" + (f"\n  {cost.plan}" if cost.plan else ""))
        tell(*batch.warnings)
        return
    try:
        with progress_bars() as new_bar:
            asyncio.run(batch.run(times, new_bar))
    except KeyboardInterrupt:
        batch.failures.append("Interrupted. The samples so far are kept; run again to resume.")
    print_runs(run_results(batch.runs), output)
    if output == "text":
        for name in dict.fromkeys(run.model for run in batch.runs if not run.error):
            verdict = model_status(store, config, name).verdict
            # What a scheduled run prints ends up in a log.
            print_text(f"\n{name}: {verdict.headline if scheduled else verdict.sentence}")
            for finding in verdict.findings:
                print_text(f"  ! {finding.kind}: {finding.text if scheduled else finding.sentence}")
    tell(*dict.fromkeys(batch.warnings))
    for failure in batch.failures:
        tell(f"Error: {failure}")
    if batch.failures:
        raise click.exceptions.Exit(1)


def _refresh_agents(store: Store, config: Config) -> None:
    try:
        tell(*refresh_agents(store, config))
    except Exception as error:  # no log may cost the models their run
        cause = str(error) if isinstance(error, NerfError) else record_crash(error)
        tell(f"The agents' logs were not read. {cause}")
