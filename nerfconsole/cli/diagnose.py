import asyncio
from pathlib import Path
from typing import Any

import click

from nerfconsole.cli.output import print_blocks, print_json, print_text, progress_bars, tell
from nerfconsole.cli.score_card import STOPPED_BY_HAND, announce, card_options
from nerfconsole.config import Home
from nerfconsole.diagnosis.documents import checkup_blocks, score_blocks
from nerfconsole.diagnosis.plan import DiagnosisPlan, failed_diagnosis
from nerfconsole.errors import NerfError
from nerfconsole.store.connection import Store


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
@card_options
def command(spec: str, check: bool, dry_run: bool, output: str, **given: Any) -> None:
    """Check that the endpoint does what it is asked, then score every probe once.

    It needs no baseline. The samples are stored, but stay out of the model's watched series.
    """
    with Store(Home.find()) as store:
        plan = DiagnosisPlan(store, spec, **given)
        announce(plan.model, plan.cost, dry_run, output)
        if dry_run:
            return
        try:
            with progress_bars() as new_bar:
                checkup = asyncio.run(plan.check(new_bar(plan.model.name)))
        except KeyboardInterrupt:
            raise NerfError(STOPPED_BY_HAND) from None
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
            checkup.error = STOPPED_BY_HAND
    if output == "json":
        print_json(checkup)
    elif checkup.probes:
        print_text()
        print_blocks(score_blocks(checkup.probes), wrap=True)
    if checkup.error:
        tell(f"Error: {checkup.error}")
    if failure := failed_diagnosis(checkup, check=check):
        raise click.exceptions.Exit(failure.exit_status)
