import click

from nerfconsole.cli.output import (
    output_option,
    print_json,
    print_table,
    print_text,
    state_label,
    tell,
)
from nerfconsole.config import Home
from nerfconsole.records import BASELINE_RUNS, State
from nerfconsole.store.connection import Store
from nerfconsole.text import percent, whole
from nerfconsole.watch.status import ModelStatus, model_status, model_statuses


@click.command()
@click.option("--model", "names", multiple=True, metavar="N", help="Only this model. Repeatable.")
@click.option(
    "--check", is_flag=True, help="Exit 3 if degraded or changed; else 1 if stale or unreliable."
)
@output_option
def command(names: tuple[str, ...], check: bool, output: str) -> None:
    """Show each model's verdict."""
    home = Home.find()
    config = home.config()
    with Store(home) as store:
        statuses = [model_status(store, config, name) for name in names] or model_statuses(
            store, config
        )
    if output == "json":
        print_json([_fields(status) for status in statuses])
    elif statuses:
        header = ["MODEL", "VERDICT", "ACCURACY", "TOKENS", "RUNS", "LAST RUN"]
        print_table(header, [_row(status) for status in statuses], right=header[2:5])
        for status in statuses:
            error = f" {status.latest.error}" if status.latest and status.latest.error else ""
            print_text(f"\n{status.name}: {status.verdict.sentence}{error}")
    if not statuses:
        tell("No model is watched. Add one with `nerfconsole add`, or try `nerfconsole demo`.")
    if check:
        raise click.exceptions.Exit(_check_status(statuses))


def _check_status(statuses: list[ModelStatus]) -> int:
    states = {status.verdict.state for status in statuses}
    if states & {State.DEGRADED, State.CHANGED}:
        return 3
    return int(State.UNRELIABLE in states or any(status.stale for status in statuses))


def _fields(status: ModelStatus) -> dict[str, object]:
    latest = status.latest
    return {
        "model": status.name,
        "verdict": status.verdict.state,
        "provisional": status.verdict.provisional,
        "reasons": status.verdict.reasons,
        "runs": status.ended_runs,
        "accuracy": latest and latest.summary.accuracy,
        "output_tokens": latest and latest.summary.output_tokens,
        "sentence": status.verdict.sentence,
        "usable_runs": status.verdict.runs,
        "stale": status.stale,
        "running": status.live is not None,
        "last_run_at": latest and latest.started_at.isoformat(),
        "error": latest and latest.error,
    }


def _row(status: ModelStatus) -> list[str]:
    verdict, latest = status.verdict, status.latest
    suffix = " (provisional)" if verdict.provisional else ""
    if verdict.state is State.BASELINE:
        suffix = f" {verdict.baseline_runs}/{BASELINE_RUNS}"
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
