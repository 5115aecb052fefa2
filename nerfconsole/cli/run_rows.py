"""Runs as `run` and `history` print them."""

from collections.abc import Mapping

from nerfconsole.cli.output import print_json, print_table, state_label
from nerfconsole.records import GRADED, Run, RunStatus
from nerfconsole.text import dollars, percent, whole


def print_runs(runs: list[Run], output: str, boundaries: Mapping[int, str] = {}) -> None:
    """`boundaries` says what changed, by the id of each run that begins another series."""
    if output == "json":
        print_json([_fields(run) | {"new_series": boundaries.get(run.id)} for run in runs])
    elif runs:
        header = ["MODEL", "RUN", "STARTED", "VERDICT", "ACCURACY", "TOKENS", "COST", "LEFT OUT"]
        right = ("RUN", "ACCURACY", "TOKENS", "COST")
        rows = [_row(run) for run in runs]
        if boundaries:
            header.append("NEW SERIES")
            for run, row in zip(runs, rows, strict=True):
                row.append(f"differs in {boundaries[run.id]}" if run.id in boundaries else "")
        print_table(header, rows, right)


def _fields(run: Run) -> dict[str, object]:
    return {
        "model": run.model,
        "run": run.number,
        "started_at": run.started_at.isoformat(),
        "verdict": run.verdict and run.verdict.state,
        "accuracy": run.summary.accuracy,
        "output_tokens": run.summary.output_tokens,
        "outcomes": run.summary.outcomes,
        "provisional": bool(run.verdict and run.verdict.provisional),
        "sentence": run.verdict and run.verdict.sentence,
        "status": run.status,
        "planned": run.planned,
        "cost_usd": run.summary.cost_usd,
        "served_model": run.summary.served_model,
        "cli_version": run.cli_version,
        "error": run.error,
    }


def _row(run: Run) -> list[str]:
    summary = run.summary
    left_out = [f"{n} {kind}" for kind, n in summary.outcomes.items() if n and kind not in GRADED]
    if run.status is not RunStatus.RUNNING and summary.samples < run.planned:
        left_out.append(f"{run.planned - summary.samples} missing")
    verdict = f"unfinished {summary.samples}/{run.planned}"
    if run.verdict:
        verdict = state_label(
            run.verdict.state, " (provisional)" if run.verdict.provisional else ""
        )
    return [
        run.model,
        str(run.number),
        f"{run.started_at.astimezone():%Y-%m-%d %H:%M}",
        verdict,
        percent(summary.accuracy, 1),
        whole(summary.output_tokens),
        dollars(summary.cost_usd) if summary.samples else "–",
        ", ".join(left_out),
    ]
