import asyncio
import shutil
import textwrap
from pathlib import Path
from typing import Any

import click

from nerfconsole.cli.output import print_json, print_text, progress_bars, tell
from nerfconsole.cli.score_card import announce, ask_probes, card_options, print_card
from nerfconsole.config import Home
from nerfconsole.diagnosis.checks.check import CHECK_GLYPHS
from nerfconsole.diagnosis.checkup import Checkup, estimate_checks, run_checks
from nerfconsole.diagnosis.probing import ProbeOptions, estimate_probes
from nerfconsole.diagnosis.report import check_report_path, write_report
from nerfconsole.errors import InputError, NerfError
from nerfconsole.probes.registry import DIAGNOSED
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, dollars, one_line
from nerfconsole.watch.models import resolve_model


@click.command()
@click.option("--quick", is_flag=True, help="Run the checks alone, in at most 60 requests.")
@click.option("--check", is_flag=True, help="Exit 3 if a check fails.")
@click.option(
    "--export",
    "report",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write the checks and their evidence as a .md or .html report.",
)
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@card_options
def command(
    spec: str,
    quick: bool,
    check: bool,
    report: Path | None,
    force: bool,
    dry_run: bool,
    output: str,
    **given: Any,
) -> None:
    """Check that the endpoint does what it is asked, then score every probe once.

    It needs no baseline. The samples are stored, but stay out of the model's watched series.
    """
    options = ProbeOptions(**{field: given.pop(field) for field in ProbeOptions.__struct_fields__})
    if quick and options != ProbeOptions():
        raise InputError(
            "--iterations, --level and --new-baseline are for probes. Leave out --quick."
        )
    if report:
        check_report_path(report, overwrite=force)
    home, probes = Home.find(), [] if quick else DIAGNOSED
    config = home.config()
    model = resolve_model(config, spec, **given)
    with Store(home) as store:
        cost = estimate_checks(store, model) + estimate_probes(store, model, probes, options)
        announce(model, cost, dry_run, output)
        if dry_run:
            return
        try:
            with progress_bars() as new_bar:
                checkup = asyncio.run(run_checks(store, model, progress=new_bar(model.name)))
        except KeyboardInterrupt:
            raise NerfError("Interrupted. The samples so far are kept.") from None
        if output == "text":
            _print_checkup(checkup)
        if report:
            write_report(config, checkup, report, overwrite=force)
            tell(f"Wrote {report}.")
        if probes and not checkup.error:
            left = config.caps.less(checkup.cost_usd, checkup.tokens)
            card = ask_probes(store, model, probes, options, left)
            checkup.probes, checkup.error = card.scores, card.error
    if output == "json":
        print_json(checkup)
    elif checkup.probes:
        print_text()
        print_card(checkup.probes)
    if checkup.error:
        tell(f"Error: {checkup.error}")
    if check and checkup.failures:
        raise click.exceptions.Exit(3)
    raise click.exceptions.Exit(1 if checkup.error else 0)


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
