import asyncio
import shutil
import textwrap
from pathlib import Path
from typing import Any

import click

from nerfconsole.cli.output import print_json, print_text, progress_bars, tell
from nerfconsole.cli.score_card import STOPPED_BY_HAND, announce, card_options, print_card
from nerfconsole.config import Home
from nerfconsole.diagnosis.checks.check import CHECK_GLYPHS
from nerfconsole.diagnosis.checkup import Checkup
from nerfconsole.diagnosis.plan import DiagnosisPlan, failed_diagnosis
from nerfconsole.errors import NerfError
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, dollars, one_line


@click.command()
@click.option("--quick", is_flag=True, help="Run the checks alone, in at most 60 requests.")
@click.option("--check", is_flag=True, help="Exit 3 if a check fails.")
@click.option(
    "--export",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write the checks and their evidence as a .md or .html report.",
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
            _print_checkup(checkup)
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
        print_card(checkup.probes)
    if checkup.error:
        tell(f"Error: {checkup.error}")
    if failure := failed_diagnosis(checkup, check=check):
        raise click.exceptions.Exit(failure.exit_status)


def _print_checkup(checkup: Checkup) -> None:
    width = max(60, shutil.get_terminal_size((120, 24)).columns)

    def paragraph(text: str, label: str = "") -> None:
        indent = " " * len(label)
        print_text(
            textwrap.fill(
                text, width, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False
            )
        )

    paragraph(checkup.conclusion)
    paragraph(checkup.next_step, "Next: ")
    print_text()
    for check in checkup.checks:
        label = f"{CHECK_GLYPHS[check.result]} {check.result:<8} {check.check:<14} "
        paragraph(check.text, label)
        for exhibit in [shown for shown in check.evidence if shown.summary][:2]:
            paragraph(
                f"{exhibit.summary}: “{one_line(exhibit.reply, 80)}”",
                " " * len(label) + "· ",
            )
    paid = f", {dollars(checkup.cost_usd)}" if checkup.cost_usd else ""
    print_text(f"\n{counted(checkup.requests, 'request')}, {checkup.tokens:,} tokens{paid}.")
    if checkup.failures:
        tell("With --export FILE, it also writes the evidence as a report for the vendor.")
