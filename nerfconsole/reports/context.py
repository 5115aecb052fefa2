"""The report's sections on how the model was asked, and when."""

from collections import Counter
from collections.abc import Callable, Iterator

from nerfconsole.panels.freeze import content_hash
from nerfconsole.records import Mark, Run
from nerfconsole.reports.charts import ChartLayout, ChartMeasure, chart
from nerfconsole.reports.document import Block, Facts, Line, Literal, Paragraph, TableBlock
from nerfconsole.reports.evidence import EXCLUDED, PRIVATE_SETTINGS, Disclosure, Evidence
from nerfconsole.reports.wording import moment, setting, span, state
from nerfconsole.text import counted, percent, whole

_LATEST_RUNS = 10
_MOST_VALUES = 4
_ACCURACY = ChartMeasure("Accuracy", lambda run: run.summary.accuracy, percent, 0.4, ceiling=1.0)
_TOKENS = ChartMeasure(
    "Output tokens, median per sample", lambda run: run.summary.output_tokens, whole
)
_OBSERVED: dict[str, Callable[[Run], str | None]] = {
    "Served as": lambda run: run.summary.served_model,
    "Serving host": lambda run: "several" if run.summary.mixed_hosts else run.summary.host,
    "Fingerprint": lambda run: run.summary.fingerprint,
    "Weights' digest": lambda run: run.digest,
    "CLI version": lambda run: run.cli_version,
    "nerfconsole version": lambda run: run.version,
    "Judged by": lambda run: (
        f"rule {run.verdict.method}" if run.verdict and run.verdict.method else None
    ),
}


def charts(evidence: Evidence, disclosure: Disclosure) -> list[ChartLayout]:
    verdict, incident = evidence.verdict, evidence.verdict.open_incident
    usable = {run.number for run in evidence.runs if run.usable}
    marks: dict[int, str] = {}
    for mark in _marks(evidence, disclosure):
        marks[mark.run] = f"{marks[mark.run]}; {mark.text}" if mark.run in marks else mark.text
    start = incident.start_run if incident else None
    drawn = (
        chart(measure, evidence.runs, usable, band=band, incident=start, marks=marks)
        for measure, band in ((_ACCURACY, verdict.accuracy_band), (_TOKENS, verdict.tokens_band))
    )
    return [layout for layout in drawn if layout]


def held_fixed(evidence: Evidence, disclosure: Disclosure) -> Iterator[Block]:
    series, panel = evidence.series, evidence.panel
    if series is None:
        return
    rows: list[tuple[str, Line]] = []
    for name, value in series.settings.items():
        spelt: Line = Literal(setting(value))
        if name in PRIVATE_SETTINGS and not disclosure.text:
            spelt = ("left out; its hash is ", Literal(content_hash(value)))
        elif name == "endpoint" and not disclosure.endpoint:
            spelt = "a private address, left out"
        if name != "panel":
            rows.append(("System prompt" if name == "system" else _label(name), spelt))
    if panel:
        sizes = f", {counted(len(panel.items), 'item')}, hash "
        rows.append(("Panel", (Literal(panel.name), sizes, Literal(panel.hash))))
    elif series.panel:
        rows.append(("Panel", ("not in this store; hash ", Literal(series.panel))))
    rows.append(("Series key", Literal(series.key)))
    if series.grader_version is not None:
        rows.append(("Graders", f"version {series.grader_version}, for every run"))
    if evidence.corrections:
        rows.append(("Answer key", f"{counted(evidence.corrections, 'target')} corrected"))
    if series.rule:
        version = f"version {series.rule.get('version')}, thresholds' hash "
        rows.append(("Rule", (version, Literal(content_hash(series.rule)))))
    yield Facts(rows)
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
        yield Facts(observed)


def dates(evidence: Evidence, disclosure: Disclosure) -> Iterator[Block]:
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
    timeline = [(run.started_at, run.number, what) for run, what in events]
    for mark in _marks(evidence, disclosure):
        what = f"Sender's note: {mark.text}" if mark.kind == "note" else mark.text
        timeline.append((mark.time, mark.run, what[0].upper() + what[1:]))
    timeline.sort(key=lambda event: (event[0], event[2] != "Latest run"), reverse=True)
    rows: list[list[Line]] = [[moment(time), str(run), what] for time, run, what in timeline]
    yield TableBlock(["Time (UTC)", "Run", "Event"], rows, numeric=frozenset({1}))


def latest_runs(evidence: Evidence) -> Iterator[Block]:
    if not (runs := evidence.runs[-_LATEST_RUNS:]):
        return
    yield TableBlock(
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


def _marks(evidence: Evidence, disclosure: Disclosure) -> list[Mark]:
    return [mark for mark in evidence.marks if disclosure.notes or mark.kind != "note"]


def _label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _seen(
    evidence: Evidence, name: str, read: Callable[[Run], str | None]
) -> tuple[str, Line] | None:
    counts = Counter(filter(None, map(read, evidence.runs)))
    parts: list[str] = []
    for value, runs in counts.most_common(_MOST_VALUES):
        parts += [", " if parts else "", Literal(value), f" ({counted(runs, 'run')})"]
    if (more := len(counts) - _MOST_VALUES) > 0:
        parts.append(f" and {more:,} more")
    return (name, tuple(parts)) if parts else None
