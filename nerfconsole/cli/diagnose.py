"""The commands that score an endpoint today: diagnose and probe."""

import asyncio
from pathlib import Path
from typing import Any

import click

from nerfconsole.cli.options import dry_run_option, output_option, together
from nerfconsole.cli.output import (
    open_store,
    print_blocks,
    print_json,
    print_text,
    progress_bars,
    tell,
)
from nerfconsole.diagnosis.documents import checkup_blocks, score_blocks
from nerfconsole.diagnosis.plan import DiagnosisPlan, failed_diagnosis
from nerfconsole.diagnosis.probe_runs import (
    MOST_ITERATIONS,
    Card,
    ProbeOptions,
    estimate_probes,
    run_probes,
)
from nerfconsole.errors import NerfError
from nerfconsole.probes.probe import MAX_LEVEL
from nerfconsole.probes.registry import PROBES
from nerfconsole.records import Model
from nerfconsole.runner.budget import CostEstimate
from nerfconsole.watch.models import resolve_model

_INTERRUPTED = "Interrupted. The samples so far are kept."

_scoring_options = together(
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
    dry_run_option,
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
_LISTED = "\n".join(f"{name:<13} {probe.asks}" for name, probe in PROBES.items())


def _announce(model: Model, cost: CostEstimate, dry_run: bool, output: str) -> None:
    if dry_run and output == "json":
        print_json(cost.of(model.name))
    elif dry_run or not cost.free:
        (print_text if dry_run else tell)(f"{model.name}: {cost}")


@click.command()
@click.option("--quick", is_flag=True, help="Run the checks alone, in at most 51 requests.")
@click.option(
    "--against",
    metavar="REF",
    help="Only check that it is the same model as REF: a model, PROVIDER/MODEL_ID[,base-url=URL],"
    " its own name or NAME@FROM..TO for its past, or a .zip.",
)
@click.option("--check", is_flag=True, help="Exit 3 if a check fails.")
@click.option(
    "--export",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write the checks and their evidence as a .md or .html report.",
)
@click.option(
    "--include-private",
    is_flag=True,
    help="Put replies and requests in the report, though they may show your own settings.",
)
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@_scoring_options
def diagnose(spec: str, check: bool, dry_run: bool, output: str, **given: Any) -> None:
    """Check that the endpoint does what it is asked, then score every probe once.

    It needs no baseline. The samples are stored, but stay out of the model's watched series.
    """
    store = open_store()
    plan = DiagnosisPlan(store, spec, **given)
    _announce(plan.model, plan.cost, dry_run, output)
    if dry_run:
        return
    try:
        with progress_bars() as new_bar:
            checkup = asyncio.run(plan.check(new_bar(plan.model.name)))
    except KeyboardInterrupt:
        raise NerfError(_INTERRUPTED) from None
    if output == "text":
        print_blocks(checkup_blocks(checkup), wrap=True)
        if checkup.failures and not given["export"]:
            tell("With --export FILE, it also writes the evidence as a report for the vendor.")
    if given["export"]:
        plan.write_report(checkup)
        tell(f"Wrote {given['export']}.")
    try:
        with progress_bars() as new_bar:
            asyncio.run(plan.add_probes(checkup, new_bar(plan.model.name)))
    except KeyboardInterrupt:
        checkup.error = _INTERRUPTED
    if output == "json":
        print_json(checkup)
    elif checkup.probes:
        print_text()
        print_blocks(score_blocks(checkup.probes), wrap=True)
    if checkup.error:
        tell(f"Error: {checkup.error}")
    if failure := failed_diagnosis(checkup, check=check):
        raise click.exceptions.Exit(failure.exit_status)


@click.command(epilog=f"\b\nProbes:\n{_LISTED}")
@click.argument("name", metavar="PROBE", type=click.Choice(list(PROBES), case_sensitive=False))
@_scoring_options
def probe(name: str, spec: str, dry_run: bool, output: str, **given: Any) -> None:
    """Score one probe from 0 to 100, with an interval and the change since the last call.

    The samples are stored, but stay out of the model's watched series.
    """
    options = ProbeOptions(**{field: given.pop(field) for field in ProbeOptions.__struct_fields__})
    store = open_store()
    model = resolve_model(store.home.config(), spec, **given)
    _announce(model, estimate_probes(store, model, [name], options), dry_run, output)
    if dry_run:
        return
    card = Card()
    try:
        with progress_bars() as new_bar:
            bar = new_bar(model.name)
            asyncio.run(run_probes(store, model, [name], options, progress=bar, card=card))
    except KeyboardInterrupt:
        card.error = _INTERRUPTED
    if card.scores and output == "json":
        print_json(card.scores[0])
    elif card.scores:
        print_blocks(score_blocks(card.scores), wrap=True)
    if card.error:
        raise NerfError(card.error)
