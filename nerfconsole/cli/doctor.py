import asyncio

import click

from nerfconsole.cli.options import output_option
from nerfconsole.cli.output import print_json, print_text, tell
from nerfconsole.config import Home
from nerfconsole.text import counted
from nerfconsole.watch.doctor import Diagnosis, Health, examine

_GLYPHS = {Health.OK: "✓", Health.WARNING: "!", Health.FAILED: "✕"}


@click.command()
@click.option(
    "--model", "names", multiple=True, metavar="N", help="Check only this model. Repeatable."
)
@click.option("--call", is_flag=True, help="Also send each model one small request.")
@output_option
def command(names: tuple[str, ...], call: bool, output: str) -> None:
    """Check the config, the store, each model's key, endpoint, id and panel, and the schedule.

    Without --call it asks no model anything, and so spends nothing. Exits with 1 if a check fails.
    """
    findings = asyncio.run(examine(Home.find(), names, call=call))
    if output == "json":
        print_json(findings)
    else:
        _print(findings)
    if output == "text" and not call and any(finding.model for finding in findings):
        tell("\nNo model was asked anything. `doctor --call` proves each with one small request.")
    if failures := sum(finding.status is Health.FAILED for finding in findings):
        tell(f"{counted(failures, 'check')} failed.")
        click.get_current_context().exit(1)


def _print(findings: list[Diagnosis]) -> None:
    heading = None
    for finding in findings:
        if finding.model != heading:
            heading = finding.model
            print_text(f"\n{heading}")
        label = f"{_GLYPHS[finding.status]} {finding.status:<7}  {finding.check:<8}  "
        print_text(label + finding.message.replace("\n", "\n" + " " * len(label)))
