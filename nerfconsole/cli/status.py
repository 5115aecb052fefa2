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
        found = [model_status(store, config, name) for name in names] or model_statuses(
            store, config
        )
    if output == "json":
        print_json([_fields(one) for one in found])
    elif found:
        header = ["MODEL", "VERDICT", "ACCURACY", "TOKENS", "RUNS", "LAST RUN"]
        print_table(header, [_cells(one) for one in found], right=header[2:5])
        for one in found:
            error = f" {one.latest.error}" if one.latest and one.latest.error else ""
            print_text(f"\n{one.name}: {one.verdict.sentence}{error}")
    if not found:
        tell("No model is watched. Add one with `nerfconsole add`, or try `nerfconsole demo`.")
    if check:
        raise click.exceptions.Exit(_check_status(found))


def _check_status(found: list[ModelStatus]) -> int:
    states = {one.verdict.state for one in found}
    if states & {State.DEGRADED, State.CHANGED}:
        return 3
    return int(State.UNRELIABLE in states or any(one.stale for one in found))


def _fields(one: ModelStatus) -> dict[str, object]:
    latest = one.latest
    return {
        "model": one.name,
        "verdict": one.verdict.state,
        "provisional": one.verdict.provisional,
        "reasons": one.verdict.reasons,
        "runs": one.ended_runs,
        "accuracy": latest and latest.summary.accuracy,
        "output_tokens": latest and latest.summary.output_tokens,
        "sentence": one.verdict.sentence,
        "usable_runs": one.verdict.runs,
        "stale": one.stale,
        "running": one.live is not None,
        "last_run_at": latest and latest.started_at.isoformat(),
        "error": latest and latest.error,
    }


def _cells(one: ModelStatus) -> list[str]:
    verdict, latest = one.verdict, one.latest
    suffix = f" {verdict.baseline_runs}/{BASELINE_RUNS}" * (verdict.state is State.BASELINE)
    suffix += " (provisional)" * verdict.provisional + " (stale)" * one.stale
    when = f"{latest.started_at.astimezone():%Y-%m-%d %H:%M}" if latest else "never"
    if one.live:
        when = f"running {one.live.summary.samples}/{one.live.planned}"
    elif one.interrupted:
        when = "interrupted; `run` resumes it"
    return [
        one.name,
        state_label(verdict.state, suffix),
        percent(latest.summary.accuracy if latest else None, 1),
        whole(latest.summary.output_tokens if latest else None),
        str(one.ended_runs),
        when,
    ]
