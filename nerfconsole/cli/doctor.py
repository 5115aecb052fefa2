import asyncio

import click

from nerfconsole.cli.output import output_option, print_json, print_text, tell
from nerfconsole.config import Home
from nerfconsole.text import counted
from nerfconsole.watch.doctor import Diagnosis, Health, examine

_GLYPHS = {Health.OK: "✓", Health.WARNING: "!", Health.FAILED: "✕"}


@click.command()
@click.option(
    "--model", "names", multiple=True, metavar="N", help="Check only this model. Repeatable."
)
@output_option
def command(names: tuple[str, ...], output: str) -> None:
    """Check the config, the store, each model's key, endpoint, id and panel, and the schedule.

    It asks no model anything, and so spends nothing. Exits with 1 if a check fails.
    """
    findings = asyncio.run(examine(Home.find(), names))
    if output == "json":
        print_json(findings)
    else:
        _print(findings)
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
