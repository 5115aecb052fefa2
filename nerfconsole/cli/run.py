import asyncio

import click
import msgspec

from nerfconsole.cli.output import output_option, print_json, print_text, progress_bars, tell
from nerfconsole.cli.run_rows import print_runs
from nerfconsole.config import Home
from nerfconsole.runner.budget import CostEstimate, estimate, is_billed, unknown_price_notice
from nerfconsole.runner.series import starts_new_series
from nerfconsole.store.connection import Store
from nerfconsole.watch.batch import RunBatch
from nerfconsole.watch.status import model_status


@click.command()
@click.option("--model", "names", multiple=True, metavar="N", help="Only this model. Repeatable.")
@click.option("--times", type=click.IntRange(1), default=1, metavar="K", help="K runs in a row.")
@click.option("--dry-run", is_flag=True, help="Estimate requests and cost, and send nothing.")
@click.option("--scheduled", is_flag=True, help="Nobody is watching: alert if runs keep failing.")
@output_option
def command(
    names: tuple[str, ...], times: int, dry_run: bool, scheduled: bool, output: str
) -> None:
    """Ask each model its panel now, resuming an unfinished run first. Never prompts."""
    home = Home.find()
    config = home.config()
    with Store(home) as store:
        batch = RunBatch(store, config, names, scheduled=scheduled and not dry_run)
        for model, _ in batch.work:
            if starts_new_series(store, model):
                tell(f"{model.name}: its settings have changed, so it starts a new series.")
        if dry_run:
            costs = {
                model.name: estimate(store, model, panel, times) for model, panel in batch.work
            }
            _print_estimates(costs, output)
            for model, _ in batch.work:
                if costs[model.name].cost_usd is None and is_billed(model):
                    tell(unknown_price_notice(model, config.caps))
                if model.follow_up:
                    tell(f"{model.name}: a follow-up may add requests, within the cap of one run.")
            return
        try:
            with progress_bars() as new_bar:
                asyncio.run(batch.run(times, new_bar))
        except KeyboardInterrupt:
            batch.failures.append("Interrupted. The samples so far are kept; run again to resume.")
        print_runs(sorted(batch.runs, key=lambda run: run.started_at), output)
        if output == "text":
            for name in dict.fromkeys(run.model for run in batch.runs if not run.error):
                verdict = model_status(store, config, name).verdict
                print_text(f"\n{name}: {verdict.sentence}")
                for finding in verdict.findings:
                    print_text(f"  ! {finding.kind}: {finding.text}")
    for warning in dict.fromkeys(batch.warnings):
        tell(warning)
    for failure in batch.failures:
        tell(f"Error: {failure}")
    if batch.failures:
        raise click.exceptions.Exit(1)


def _print_estimates(estimates: dict[str, CostEstimate], output: str) -> None:
    if output == "json":
        print_json(
            [{"model": name, **msgspec.to_builtins(cost)} for name, cost in estimates.items()]
        )
    else:
        print_text("\n".join(f"{name}: {cost}" for name, cost in estimates.items()))
