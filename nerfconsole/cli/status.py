import click

from nerfconsole.cli.output import (
    print_records,
    print_table,
    print_text,
    state_label,
    tell,
)
from nerfconsole.config import Home
from nerfconsole.records import BASELINE_RUNS, State
from nerfconsole.reports.metrics import as_prometheus
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, percent, whole
from nerfconsole.watch.results import NONE_WATCHED, chosen_statuses, failed_check, status_record
from nerfconsole.watch.status import ModelStatus


@click.command()
@click.option("--model", "names", multiple=True, metavar="N", help="Only this model. Repeatable.")
@click.option(
    "--check",
    is_flag=True,
    help="Exit 3 if degraded or changed, else 1 if stale, unreliable or never run.",
)
@click.option("--strict", is_flag=True, help="As --check, and also exit 1 on watch and baseline.")
@click.option(
    "--output",
    type=click.Choice(["text", "json", "prometheus"], case_sensitive=False),
    default="text",
    help="Print for people (the default), for scripts, or for node_exporter's textfile collector.",
)
def command(names: tuple[str, ...], check: bool, strict: bool, output: str) -> None:
    """Show each model's verdict and findings."""
    home = Home.find()
    config = home.config()
    with Store(home) as store:
        statuses = chosen_statuses(store, config, names)
        failure = failed_check(store, statuses, strict=strict) if check or strict else None
    if output == "json":
        print_records(map(status_record, statuses))
    elif output == "prometheus":
        click.echo(as_prometheus(statuses).encode(), nl=False)  # bytes: its lines end in \n alone
    elif statuses:
        header = ["MODEL", "VERDICT", "ACCURACY", "TOKENS", "RUNS", "LAST RUN"]
        print_table(header, [_row(status) for status in statuses], right=header[2:5])
        print_text("Accuracy and tokens are those of the last run.")
        for status in statuses:
            error = f" {status.latest.error}" if status.latest and status.latest.error else ""
            print_text(f"\n{status.name}: {status.verdict.sentence}{error}")
            for finding in status.verdict.findings:
                print_text(f"  ! {finding.kind}: {finding.text}")
    if failure:
        tell(str(failure))
        raise click.exceptions.Exit(failure.exit_status)
    if not statuses:
        tell(NONE_WATCHED)


def _row(status: ModelStatus) -> list[str]:
    verdict, latest = status.verdict, status.latest
    suffix = " (provisional)" if verdict.provisional else ""
    if verdict.state is State.BASELINE:
        suffix = f" {verdict.baseline_runs}/{BASELINE_RUNS}"
    if verdict.findings:
        suffix += f" ({counted(len(verdict.findings), 'finding')})"
    if status.stale:
        suffix += " (stale)"
    when = f"{latest.started_at.astimezone():%Y-%m-%d %H:%M}" if latest else "never"
    if status.live:
        when = f"running {status.live.summary.samples}/{status.live.planned}"
    elif status.interrupted:
        when = "interrupted; `run` resumes it"
    return [
        status.name,
        state_label(verdict.state, suffix),
        percent(latest.summary.accuracy if latest else None, 1),
        whole(latest.summary.output_tokens if latest else None),
        str(status.ended_runs),
        when,
    ]
