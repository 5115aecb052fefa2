"""One model in words: its progress or problem, its verdict's sentence, and what to do next."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget

from nerfconsole.console.content import (
    BAD,
    LIVE,
    MUTED,
    WARN,
    bar,
    finding_lines,
    joined,
    keyed,
    line,
    plain,
)
from nerfconsole.console.model_row import ModelRow, Progress
from nerfconsole.console.widgets.bars import Label
from nerfconsole.records import BASELINE_RUNS, State
from nerfconsole.text import dollars

_FIRST_STEPS = """\
From here:
  `{calibrate}`  calibrate first: find the questions most sensitive for this model
  `{baseline}`  build the baseline now (%d runs), or `{run}` for a single run
Suspect a drop today? `{checks}` checks how it is served, `{logs}` reads your coding
agent's logs, and `{compare}` compares it with another host."""


class VerdictPane(Widget):
    def __init__(self) -> None:
        super().__init__()
        self._doing, self._said = Label(), Label()

    def compose(self) -> ComposeResult:
        yield self._doing
        yield self._said

    def show(self, status: ModelRow) -> None:
        self._doing.show(doing(status))
        verdict = status.verdict
        unflagged = verdict.unflagged
        self._said.show(
            joined(
                *finding_lines(verdict),
                line(verdict.sentence, limit=2000),
                plain(f"Without flagged items it is {unflagged.state}.", MUTED)
                if unflagged
                else None,
                _calibration(status),
                _advice(status),
                by="\n",
            )
        )


def doing(status: ModelRow) -> Content | None:
    if status.progress:
        return _progress(status.progress)
    if status.waiting:
        return plain("Starting… It carries on if you quit.", LIVE)
    return line(f"✕ {status.problem}", BAD, limit=600) if status.problem else None


def _progress(progress: Progress) -> Content:
    return joined(
        plain(f"{progress.doing} ", LIVE)
        + bar(progress.done / max(progress.planned, 1), 16)
        + plain(f" {progress.done:,} of {progress.planned:,}"),
        plain(f"{dollars(progress.cost_usd)} so far") if progress.cost_usd else None,
        keyed("`{cancel}` cancels", MUTED),
    )


def _calibration(status: ModelRow) -> Content | None:
    """How a calibration ended, until the model's next run."""
    calibration, latest = status.calibration, status.latest
    if calibration is None or status.progress or status.waiting:
        return None
    if latest and latest.started_at > calibration.started_at:
        return None
    if calibration.result is None and calibration.ended:
        return None  # it found too few items, which the error above says
    if calibration.result is None:
        stopped = f"Calibration stopped at {calibration.done:,} of {calibration.planned:,}."
        return plain(stopped, WARN) + keyed(" `{calibrate}` resumes it.", WARN)
    return line(" ".join(calibration.result.sentences), limit=1000)


def _advice(status: ModelRow) -> Content | None:
    verdict = status.verdict
    if status.progress or status.waiting or status.model is None:
        return None
    if status.problem:
        return keyed("`{run}` runs again · `{edit}` edits the model and its key", MUTED)
    if verdict.findings and not verdict.open_incident:
        return keyed("`{open}` then `{tab_5}` shows the proof · `{export}` writes a report", MUTED)
    if verdict.state is State.BASELINE:
        if verdict.runs:
            return keyed(
                "`{baseline}` finishes the baseline now · `{checks}` checks · `{logs}` logs ·"
                " `{compare}` compare",
                MUTED,
            )
        if not status.worth_calibrating or (status.calibration and status.calibration.result):
            return keyed("`{baseline}` builds the baseline now", MUTED)
        return keyed("\n" + _FIRST_STEPS % BASELINE_RUNS)
    if verdict.open_incident and status.latest and status.latest.summary.all_open:
        return keyed(
            "`{open}` `{tab_4}` `{open}` shows before and after · `{export}` report ·"
            " `{accept}` accept",
            MUTED,
        )
    if verdict.open_incident:
        return keyed(
            "`{open}` shows the evidence · `{export}` writes a report · `{accept}` accepts it",
            MUTED,
        )
    return (
        keyed("`{calibrate}` calibrates a more sensitive panel", MUTED)
        if verdict.saturated
        else None
    )
