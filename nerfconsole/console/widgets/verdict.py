"""One model in words: its progress or problem, its verdict's sentence, and what to do next."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget

from nerfconsole.console.content import BAD, LIVE, MUTED, WARN, bar, joined, keyed, line, plain
from nerfconsole.console.status import Progress, Status
from nerfconsole.console.widgets.label import Label
from nerfconsole.records import ALARMS, BASELINE_RUNS, State
from nerfconsole.text import dollars

_FIRST_STEPS = """\
Changes from before the first run cannot be seen. From here:
  `C`  calibrate first: find the questions most sensitive for this model
  `b`  build the baseline now ({runs} runs), or `r` for a single run
  `c`  suspect a drop today? Compare it with another route, host or dated
     snapshot of the same model; `a` adds that one"""


class VerdictPane(Widget):
    DEFAULT_CSS = "VerdictPane { height: auto; padding: 0 1; }"

    def __init__(self, *, advise: bool) -> None:
        super().__init__()
        self._advise = advise
        self._doing, self._said = Label(), Label()

    def compose(self) -> ComposeResult:
        yield self._doing
        yield self._said

    def show(self, status: Status) -> None:
        self._doing.show(doing(status))
        verdict = status.status.verdict
        unflagged = verdict.unflagged
        self._said.show(
            joined(
                line(verdict.sentence, limit=2000),
                plain(f"Without flagged items it is {unflagged.state}.", MUTED)
                if unflagged
                else None,
                _calibration(status),
                _advice(status) if self._advise else None,
                by="\n",
            )
        )


def doing(status: Status) -> Content | None:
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
        keyed("`x` cancels", MUTED),
    )


def _calibration(status: Status) -> Content | None:
    """How a calibration ended, until the model's next run."""
    calibration, latest = status.calibration, status.status.latest
    if calibration is None or status.progress or status.waiting:
        return None
    if latest and latest.started_at > calibration.started_at:
        return None
    if calibration.result is None and calibration.ended:
        return None  # it found too few items, which the error above says
    if calibration.result is None:
        stopped = f"Calibration stopped at {calibration.done:,} of {calibration.planned:,}."
        return plain(stopped, WARN) + keyed(" `C` resumes it.", WARN)
    return line(" ".join(calibration.result.sentences), limit=1000)


def _advice(status: Status) -> Content | None:
    verdict = status.status.verdict
    if status.progress or status.waiting or status.status.model is None:
        return None
    if status.problem:
        return keyed("`r` runs again · `E` edits the model and its key", MUTED)
    if verdict.state is State.BASELINE:
        if verdict.runs:
            return keyed("`b` finishes the baseline now · `c` compares with another route", MUTED)
        if status.calibration and status.calibration.result:
            return keyed("`b` builds the baseline now", MUTED)
        return keyed("\n" + _FIRST_STEPS.format(runs=BASELINE_RUNS))
    if verdict.state in ALARMS:
        return keyed("`enter` shows the evidence · `e` writes a report · `A` accepts it", MUTED)
    return keyed("`C` calibrates a more sensitive panel", MUTED) if verdict.saturated else None
