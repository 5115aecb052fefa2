"""Each model's status in Prometheus's text format, for node_exporter's textfile collector."""

from collections.abc import Iterator, Sequence

from nerfconsole.records import FINDING_NAMES, State
from nerfconsole.watch.gate import failure_of
from nerfconsole.watch.status import ModelStatus

# All are gauges, since `forget` and a new series lower even the counts.
_HELP = {
    "verdict": "1 for the model's present verdict, and 0 for the others.",
    "check": "The exit status of `status --check` for the model. Only 0 vouches for it.",
    "provisional": "1 while an alarm awaits the runs of later days.",
    "finding": "1 for each kind of finding that stands.",
    "stale": "1 if the watch has missed two runs.",
    "runs": "Runs in the present series.",
    "baseline_accuracy_ratio": "Accuracy in the baseline.",
    "baseline_output_tokens": "Usual output tokens of a sample in the baseline.",
    "last_run_timestamp_seconds": "When the last run began.",
    "last_run_accuracy_ratio": "Accuracy in the last run.",
    "last_run_output_tokens": "Median output tokens of a sample in the last run.",
    "last_run_latency_seconds": "Median time of a reply in the last run.",
    "last_run_cost_dollars": "What the last run cost.",
    "last_run_samples": "Samples in the last run, by outcome.",
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def as_prometheus(statuses: Sequence[ModelStatus]) -> str:
    """A value that is unknown is left out."""
    families: dict[str, list[str]] = {name: [] for name in _HELP}
    for status in statuses:
        for name, labels, value in _values(status):
            if value is not None:
                pairs = {"model": status.name, **labels}.items()
                spelt = ",".join(f'{key}="{text.translate(_ESCAPES)}"' for key, text in pairs)
                families[name].append(f"nerfconsole_{name}{{{spelt}}} {value:.15g}\n")
    return "".join(
        f"# HELP nerfconsole_{name} {_HELP[name]}\n"
        f"# TYPE nerfconsole_{name} gauge\n{''.join(lines)}"
        for name, lines in families.items()
        if lines
    )


def _values(status: ModelStatus) -> Iterator[tuple[str, dict[str, str], float | None]]:
    verdict = status.verdict
    for state in State:
        yield "verdict", {"verdict": state}, verdict.state is state
    failure = failure_of(status)
    yield "check", {}, failure.exit_status if failure else 0
    yield "provisional", {}, verdict.provisional
    for kind in FINDING_NAMES:
        yield "finding", {"kind": kind}, any(found.kind == kind for found in verdict.findings)
    yield "stale", {}, status.stale
    yield "runs", {}, status.ended_runs
    if verdict.accuracy_band:
        yield "baseline_accuracy_ratio", {}, verdict.accuracy_band.centre
    if verdict.tokens_band:
        yield "baseline_output_tokens", {}, verdict.tokens_band.centre
    if status.latest:
        summary = status.latest.summary
        yield "last_run_timestamp_seconds", {}, int(status.latest.started_at.timestamp())
        yield "last_run_accuracy_ratio", {}, summary.accuracy
        yield "last_run_output_tokens", {}, summary.output_tokens
        yield "last_run_latency_seconds", {}, summary.latency_ms and summary.latency_ms / 1000
        yield "last_run_cost_dollars", {}, summary.cost_usd
        for outcome, count in summary.outcomes.items():
            yield "last_run_samples", {"outcome": outcome}, count
