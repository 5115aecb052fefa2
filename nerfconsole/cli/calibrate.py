import asyncio
from typing import Any

import click

from nerfconsole.calibration.build import INTERRUPTED, calibrate
from nerfconsole.calibration.plan import (
    DEFAULT_CONVERSATIONS,
    DEFAULT_ITEMS,
    LEAST_ITEMS,
    Plan,
    plan_calibration,
)
from nerfconsole.cli.options import dry_run_option, output_option
from nerfconsole.cli.output import open_store, print_json, print_text, progress_bars, tell
from nerfconsole.errors import NerfError


@click.command()
@click.option("--model", "model_name", required=True, metavar="N", help="The model to calibrate.")
@click.option(
    "--from",
    "source",
    metavar="P",
    help="A panel or pool to screen, or `probes` for generated questions. The default is the"
    " model's panel if you added it, and otherwise `probes` like those of its panel.",
)
@click.option("--probe", "probes", multiple=True, metavar="PROBE", help="Only this. Repeatable.")
@click.option(
    "--items",
    "size",
    type=click.IntRange(LEAST_ITEMS, 2000),
    metavar="K",
    help=f"How many items to look for. The default is {DEFAULT_ITEMS}, or"
    f" {DEFAULT_CONVERSATIONS} for conversations.",
)
@click.option(
    "--candidates",
    type=click.IntRange(LEAST_ITEMS, 50_000),
    metavar="K",
    help="The most items to screen. The default is five times --items.",
)
@click.option("--name", metavar="P", help="What to call the panel. The default is N-calibrated.")
@click.option(
    "--switch/--no-switch",
    default=None,
    help="Whether to watch the model with the new panel, which starts a new series."
    " The default switches only a model whose present series has no runs.",
)
@click.option("--restart", is_flag=True, help="Start afresh, and do not resume a stopped one.")
@dry_run_option
@output_option
def command(model_name: str, dry_run: bool, output: str, **choices: Any) -> None:
    """Build the panel that is most sensitive for a model. Never prompts.

    Screens questions for those that the model only sometimes gets right, confirms them on fresh
    samples, and reports the smallest drop that they can find. The run cap bounds the whole of it,
    and the same command resumes it after any stop.
    """
    store = open_store()
    plan = plan_calibration(store, store.home.config().model(model_name), **choices)
    if dry_run:
        _print_plan(plan, output)
        return
    tell("\n".join([*plan.sentences, ""]))
    try:
        with progress_bars() as new_bar:
            result = asyncio.run(calibrate(store, plan, progress=new_bar(model_name)))
    except KeyboardInterrupt:
        raise NerfError(INTERRUPTED) from None
    if output == "json":
        print_json(result)
    else:
        print_text("\n".join(result.sentences))


def _print_plan(plan: Plan, output: str) -> None:
    if output == "text":
        print_text("\n".join(plan.sentences))
        return
    keys = ("source", "requests", "most_requests", "cost_usd", "switch", "sentences")
    done = plan.resumed.done if plan.resumed else 0
    fields = {key: getattr(plan, key) for key in keys}
    print_json({"model": plan.model.name, "panel": plan.name, "done": done} | fields)
