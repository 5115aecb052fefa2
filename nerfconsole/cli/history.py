"""`history`, and the table of runs that `run` prints too."""

import click

from nerfconsole.cli.options import output_option
from nerfconsole.cli.output import open_store, print_records, print_table, tell
from nerfconsole.documents.blocks import Line, state_label
from nerfconsole.records import GRADED, RunStatus
from nerfconsole.text import dollars, percent, whole
from nerfconsole.watch.results import RunResult, run_history


@click.command()
@click.option("--model", "name", metavar="N", help="Only this model.")
@output_option
def command(name: str | None, output: str) -> None:
    """List every run, oldest first, with its verdict as it stood then."""
    store = open_store()
    runs = run_history(store, store.home.config(), name)
    print_runs(runs, output)
    if not runs:
        tell("No runs yet. Start one with `nerfconsole run`.")


def print_runs(runs: list[RunResult], output: str) -> None:
    if output == "json":
        print_records(runs)
    elif runs:
        header = ["MODEL", "RUN", "STARTED", "VERDICT", "ACCURACY", "TOKENS", "COST", "LEFT OUT"]
        right = ("RUN", "ACCURACY", "TOKENS", "COST")
        rows = [_row(run) for run in runs]
        if any(run.new_series for run in runs):
            header.append("NEW SERIES")
            for run, row in zip(runs, rows, strict=True):
                row.append(f"differs in {run.new_series}" if run.new_series else "")
        print_table(header, rows, right)


def _row(run: RunResult) -> list[Line]:
    samples = sum(run.outcomes.values())
    left_out = [f"{n} {kind}" for kind, n in run.outcomes.items() if n and kind not in GRADED]
    if run.status is not RunStatus.RUNNING and samples < run.planned:
        left_out.append(f"{run.planned - samples} missing")
    verdict: Line = f"unfinished {samples}/{run.planned}"
    if run.verdict:
        verdict = state_label(run.verdict, " (provisional)" if run.provisional else "")
    return [
        run.model,
        str(run.run),
        f"{run.started_at.astimezone():%Y-%m-%d %H:%M}",
        verdict,
        percent(run.accuracy, 1),
        whole(run.output_tokens),
        dollars(run.cost_usd) if samples else "–",
        ", ".join(left_out),
    ]
