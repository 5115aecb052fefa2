"""What `probe` and `diagnose` share: their options and the estimate."""

from collections.abc import Callable

import click

from nerfconsole.cli.output import output_option, print_json, print_text, tell
from nerfconsole.diagnosis.probe_runs import MOST_ITERATIONS
from nerfconsole.probes.probe import MAX_LEVEL
from nerfconsole.records import Model
from nerfconsole.runner.budget import CostEstimate

STOPPED_BY_HAND = "Interrupted. The samples so far are kept."

_OPTIONS = (
    click.option(
        "--model", "spec", required=True, metavar="N", help="A model's name, or PROVIDER/MODEL_ID."
    ),
    click.option(
        "--iterations",
        type=click.IntRange(1, MOST_ITERATIONS),
        metavar="K",
        help="Exactly K samples of a probe. The default is 10 for most.",
    ),
    click.option(
        "--level",
        type=click.IntRange(1, MAX_LEVEL),
        metavar="L",
        help="Ask at this level alone. The default goes from easy to hard.",
    ),
    click.option("--new-baseline", is_flag=True, help="Score likeness against this call from now."),
    click.option("--dry-run", is_flag=True, help="Estimate requests and cost, and send nothing."),
    click.option("--base-url", metavar="URL", help="The endpoint, for PROVIDER/MODEL_ID."),
    click.option("--key-env", metavar="VAR", help="The key's variable, for PROVIDER/MODEL_ID."),
    click.option("--effort", metavar="LEVEL", help="Reasoning effort, for PROVIDER/MODEL_ID."),
    click.option(
        "--max-tokens",
        type=click.IntRange(1),
        metavar="K",
        help="The cap on each reply, for PROVIDER/MODEL_ID.",
    ),
    output_option,
)


def card_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def announce(model: Model, cost: CostEstimate, dry_run: bool, output: str) -> None:
    if dry_run and output == "json":
        print_json(cost.of(model.name))
    elif dry_run or not cost.free:
        (print_text if dry_run else tell)(f"{model.name}: {cost}")
