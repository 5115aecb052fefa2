import click

from nerfconsole.cli.output import (
    open_store,
    print_blocks,
    print_records,
    tell,
)
from nerfconsole.documents.blocks import Line, Paragraph, Section, Table, state_label
from nerfconsole.records import BASELINE_RUNS, State
from nerfconsole.reports.metrics import as_prometheus
from nerfconsole.reports.wording import account
from nerfconsole.text import counted, percent, whole
from nerfconsole.watch.gate import NONE_WATCHED, failed_check
from nerfconsole.watch.results import status_record
from nerfconsole.watch.status import ModelStatus, chosen_statuses


@click.command()
@click.option("--model", "names", multiple=True, metavar="N", help="Only this model. Repeatable.")
@click.option(
    "--check",
    is_flag=True,
    help="Exit 3 if degraded or changed, and 1 if it cannot vouch for a model.",
)
@click.option("--strict", is_flag=True, help="As --check, and also exit 1 on every watch.")
@click.option(
    "--output",
    type=click.Choice(["text", "json", "prometheus"], case_sensitive=False),
    default="text",
    help="Print for people (the default), for scripts, or for node_exporter's textfile collector.",
)
def command(names: tuple[str, ...], check: bool, strict: bool, output: str) -> None:
    """Show a line for each model, and the details of those that are named or in trouble."""
    store = open_store()
    config = store.home.config()
    statuses = chosen_statuses(store, config, names)
    failure = failed_check(statuses, strict=strict, named=bool(names)) if check or strict else None
    if output == "json":
        print_records(map(status_record, statuses))
    elif output == "prometheus":
        click.echo(as_prometheus(statuses).encode(), nl=False)  # bytes: its lines end in \n alone
    elif statuses:
        header = ["MODEL", "VERDICT", "ACCURACY", "TOKENS", "RUNS", "LAST RUN", "IN SHORT"]
        table = Table(header, [_row(status) for status in statuses], frozenset({2, 3, 4}))
        note = Paragraph("Accuracy and tokens are those of the last run.", aside=True)
        print_blocks([table, note, *(_details(s) for s in statuses if names or _is_troubled(s))])
    if failure:
        tell(str(failure))
        raise click.exceptions.Exit(failure.exit_status)
    if not statuses:
        tell(NONE_WATCHED)


def _is_troubled(status: ModelStatus) -> bool:
    verdict = status.verdict
    is_calm = verdict.state in (State.STABLE, State.BASELINE) and not verdict.findings
    has_news = any(c.leads for c in verdict.caveats) or any(f.fresh for f in verdict.facts)
    failed = status.latest and (status.obstacle or status.latest.error)
    return not is_calm or has_news or bool(failed)


def _details(status: ModelStatus) -> Section:
    error = [Paragraph(status.latest.error)] if status.latest and status.latest.error else []
    return Section(f"{status.name}: {status.verdict.headline}", [*account(status.verdict), *error])


def _row(status: ModelStatus) -> list[Line]:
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
        percent(latest.accuracy if latest else None, 1),
        whole(latest.output_tokens if latest else None),
        str(status.ended_runs),
        when,
        verdict.headline,
    ]
