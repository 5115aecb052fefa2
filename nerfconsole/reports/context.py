"""The report's sections on how the model was asked, and when."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime

from nerfconsole.documents.blocks import Block, Code, Fields, Line, Paragraph, Private, Table
from nerfconsole.panels.freeze import content_hash
from nerfconsole.records import Run
from nerfconsole.reports.evidence import EXCLUDED, Evidence
from nerfconsole.reports.wording import moment, setting, span, state
from nerfconsole.runner.exposure import PRIVATE_SETTINGS
from nerfconsole.text import capitalised, counted, percent, whole

_PUBLIC_SETTINGS = {
    "provider", "model_id", "effort", "temperature", "top_p", "max_tokens", "host", "hermetic",
}  # fmt: skip
_LATEST_RUNS = 10
_MOST_VALUES = 4
_OBSERVED: dict[str, Callable[[Run], str | None]] = {
    "Served as": lambda run: run.summary.served_model,
    "Serving host": lambda run: "several" if run.summary.mixed_hosts else run.summary.host,
    "Fingerprint": lambda run: run.summary.fingerprint,
    "Weights": lambda run: run.digest,
    "CLI version": lambda run: run.cli_version,
    "nerfconsole version": lambda run: run.version,
    "Judged by": lambda run: (
        f"rule {run.verdict.method}" if run.verdict and run.verdict.method else None
    ),
}


def setting_line(name: str, value: object) -> Line:
    spelt = Code(setting(value))
    if name in PRIVATE_SETTINGS:
        return Private(spelt, "text", ("left out; its hash is ", Code(content_hash(value))))
    if name == "endpoint":
        return Private(spelt, "address", "a private address, left out")
    return spelt if name in _PUBLIC_SETTINGS else Private(spelt, "note", "left out")


def held_fixed(evidence: Evidence) -> Iterator[Block]:
    series, panel = evidence.series, evidence.panel
    if series is None:
        return
    rows: list[tuple[str, Line]] = [
        ("System prompt" if name == "system" else _label(name), setting_line(name, value))
        for name, value in series.settings.items()
        if name != "panel"
    ]
    if panel:
        sizes = f", {counted(len(panel.items), 'item')}, hash "
        rows.append(
            (
                "Panel",
                (Private(Code(panel.name), "name", "the sender's own"), sizes, Code(panel.hash)),
            )
        )
    elif series.panel:
        rows.append(("Panel", ("not in this store; hash ", Code(series.panel))))
    rows.append(("Series key", Code(series.key)))
    if series.grader_version is not None:
        rows.append(("Graders", f"version {series.grader_version}, for every run"))
    if evidence.corrections:
        rows.append(("Answer key", f"{counted(evidence.corrections, 'target')} corrected"))
    if series.rule:
        version = f"version {series.rule.get('version')}, thresholds' hash "
        rows.append(("Rule", (version, Code(content_hash(series.rule)))))
    yield Fields(rows)
    yield Paragraph(
        "These samples were imported. Items are paired by id, and nerfconsole cannot vouch that"
        " the questions and settings stayed the same."
        if series.imported
        else "Settings not listed were left to the provider. Changing the panel or any of these"
        " starts a new series. Every sample is a new request, and a reply that is seen to come from"
        " a gateway's cache counts as an error.",
        aside=True,
    )
    if (machines := len({run.machine for run in evidence.runs})) > 1:
        yield Paragraph(
            f"The runs were made on {machines} machines, and timings are compared only within one."
            " Those from elsewhere were imported, and are taken on trust.",
            aside=True,
        )
    if observed := [
        row for name, read in _OBSERVED.items() if (row := _seen(evidence, name, read))
    ]:
        yield Paragraph("Recorded with each run, and not held fixed:")
        yield Fields(observed)


def dates(evidence: Evidence) -> Iterator[Block]:
    if not (runs := evidence.runs):
        return
    by_number = {run.number: run for run in runs}
    events = [(runs[0], "First run"), (runs[-1], "Latest run")][: len(runs)]
    for incident in filter(None, (*evidence.past, evidence.verdict.open_incident)):
        ended = ", earlier incident" if incident.ended else ""
        stages = {
            f"Estimated start of the change{ended}": incident.start_run,
            f"Alarm{ended}": incident.alarm_run,
            f"Earlier incident {incident.ended}": incident.end_run,
        }
        events += [(by_number[run], what) for what, run in stages.items() if run in by_number]
    timeline: list[tuple[datetime, int, Line]] = [
        (r.started_at, r.number, what) for r, what in events
    ]
    for fact in evidence.marks:
        note = Private(f"Sender's note: {fact.text}", "note", "A note, left out")
        timeline.append(
            (fact.time, fact.run, note if fact.kind == "note" else capitalised(fact.text))
        )
    timeline.sort(key=lambda event: (event[0], event[2] != "Latest run"), reverse=True)
    rows: list[list[Line]] = [[moment(time), str(run), what] for time, run, what in timeline]
    yield Table(["Time (UTC)", "Run", "Event"], rows, numeric=frozenset({1}))


def latest_runs(evidence: Evidence) -> Iterator[Block]:
    if not (runs := evidence.runs[-_LATEST_RUNS:]):
        return
    yield Table(
        ["Run", "Time (UTC)", "Accuracy", "Tokens", "Excluded", "Verdict then"],
        [
            [
                str(run.number),
                moment(run.started_at),
                percent(run.summary.accuracy, 1),
                whole(run.summary.output_tokens),
                whole(sum(run.summary.outcomes[outcome] for outcome in EXCLUDED)),
                state(run.verdict),
            ]
            for run in reversed(runs)
        ],
        numeric=frozenset({2, 3, 4}),
    )
    note = f"Tokens are the median output per sample. The series has {span(evidence.runs)}."
    yield Paragraph(note, aside=True)


def _label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _seen(
    evidence: Evidence, name: str, read: Callable[[Run], str | None]
) -> tuple[str, Line] | None:
    counts = Counter(filter(None, map(read, evidence.runs)))
    parts: list[str] = []
    for value, runs in counts.most_common(_MOST_VALUES):
        parts += [", " if parts else "", Code(value), f" ({counted(runs, 'run')})"]
    if (more := len(counts) - _MOST_VALUES) > 0:
        parts.append(f" and {more:,} more")
    return (name, tuple(parts)) if parts else None
