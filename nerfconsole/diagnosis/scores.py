"""A probe's samples as a score from 0 to 100. docs/probes.md gives each formula."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from nerfconsole.diagnosis import measurements
from nerfconsole.diagnosis.likeness import LIKENESS
from nerfconsole.diagnosis.measurements import Asked, Measurements
from nerfconsole.probes.probe import Probe
from nerfconsole.probes.registry import PROBES
from nerfconsole.records import GRADED, Outcome, Run, RunKind, RunStatus
from nerfconsole.stats.intervals import Range, paired_change, wilson
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import stored_panel
from nerfconsole.store.runs import model_runs
from nerfconsole.store.samples import run_samples
from nerfconsole.store.series import get_series

_MOST_CHARACTERS_A_TOKEN = 8


_NEW_BASELINE = " baseline"


class Change(Struct, frozen=True, kw_only=True):
    """Since the last call, on the items that both asked. Likeness has no interval."""

    points: float
    low: float | None = None
    high: float | None = None
    since: datetime | None = None


class Score(Struct, frozen=True, kw_only=True):
    probe: str
    score: float | None = None
    samples: int = 0
    reason: str | None = None  # why there is no score
    low: float | None = None  # a 95% interval
    high: float | None = None
    change: Change | None = None
    outcomes: dict[Outcome, int] = {}
    measurements: Measurements = {}
    time: datetime | None = None
    cost_usd: float | None = None


def score(
    probe: Probe, asked: Asked, *, baseline: Asked | None = None, previous: Asked | None = None
) -> Score:
    counts = Counter(sample.outcome for _, sample in asked)
    answered = _answered(asked)
    result = Score(
        probe=probe.name,
        samples=len(asked),
        outcomes={outcome: counts[outcome] for outcome in Outcome},
        measurements=_measure(probe, answered) if answered else {},
    )
    if not answered:
        return replace(result, reason="no request was answered")
    if probe.needs_tools and _tools_dropped(answered):
        return replace(
            result, reason="the server left the tools out of the prompt", measurements={}
        )
    if probe.likeness:
        return _against_baseline(result, answered, _answered(baseline), _answered(previous))
    marks = _marks(probe, answered)
    if not marks:
        return replace(result, reason="no reply could be graded")
    before = _marks(probe, _answered(previous))
    if moves := [mark - before[name] for name, mark in marks.items() if name in before]:
        points, low, high = (round(100 * end, 1) for end in paired_change(moves))
        result = replace(result, change=Change(points=points, low=low, high=high))
    return _scored(result, _mean_mark(probe, list(marks.values())))


def _answered(asked: Asked | None) -> Asked:
    return [(item, sample) for item, sample in asked or [] if sample.outcome is not Outcome.ERROR]


def _marks(probe: Probe, asked: Asked) -> dict[str, float]:
    """One mark for each sample, or for each question where all its forms must be right."""
    counted = GRADED | {Outcome.REFUSED} if probe.scored_by == "willingness" else GRADED
    usable = [(item, sample) for item, sample in asked if sample.outcome in counted]
    if probe.scored_by == "question":
        questions = measurements.by_question(usable).items()
        return {
            q: float(all(s.outcome is Outcome.CORRECT for s in forms)) for q, forms in questions
        }
    marks = {item.id: float(sample.outcome is Outcome.CORRECT) for item, sample in usable}
    if probe.scored_by == "confidence":
        return {item.id: marks[item.id] - measurements.brier(sample) for item, sample in usable}
    return marks


def _mean_mark(probe: Probe, marks: list[float]) -> Range:
    if probe.scored_by != "confidence":
        return wilson(fmean(marks), len(marks))
    # These marks run from -1 (sure and wrong) to 1 (sure and right).
    return Range(*(max(0.0, 2 * end - 1) for end in wilson((fmean(marks) + 1) / 2, len(marks))))


def _against_baseline(result: Score, asked: Asked, baseline: Asked, previous: Asked) -> Score:
    if not baseline:
        return replace(result, reason="no baseline yet; the next call is scored against this one")
    alike = LIKENESS[result.probe](baseline, asked)
    if alike is None:
        return replace(result, reason="too few usable replies are shared with the baseline")
    if alike.differs:
        result = replace(result, measurements={"differs in": alike.differs, **result.measurements})
    if before := LIKENESS[result.probe](baseline, previous):
        points = round(100 * (alike.score.centre - before.score.centre), 1)
        result = replace(result, change=Change(points=points))
    return _scored(result, alike.score)


def _scored(result: Score, share: Range) -> Score:
    centre, low, high = (round(100 * end, 1) for end in share)
    return replace(result, score=centre, low=low, high=high)


def _measure(probe: Probe, asked: Asked) -> Measurements:
    extras = measurements.EXTRAS[probe.name](asked) if probe.name in measurements.EXTRAS else {}
    if probe.likeness:
        return extras
    if probe.form_names:
        ordered = sorted(asked, key=lambda pair: measurements.form_of(pair[0]))
        names = probe.form_names
        right = measurements.accuracy_by(ordered, lambda i: names[measurements.form_of(i) - 1])
    else:
        ordered = sorted(asked, key=lambda pair: pair[0].level or 0)
        right = measurements.accuracy_by(ordered, lambda item: f"level {item.level}")
    return extras | right


def _tools_dropped(asked: Asked) -> bool:
    """Some chat templates ignore tools without a word. Then too few tokens were read."""
    counts = [sample.reply.input_tokens for _, sample in asked]
    if not all(counts) or any(sample.reply.tool_calls for _, sample in asked):
        return False
    size = sum(
        len(item.question) + sum(len(json.dumps(tool.parameters)) for tool in item.tools)
        for item, _ in asked
    )
    return sum(filter(None, counts)) * _MOST_CHARACTERS_A_TOKEN < size


def run_label(probe: str, *, new_baseline: bool) -> str:
    return probe + _NEW_BASELINE if new_baseline else probe


def stored_scores(store: Store, model: str) -> dict[str, Score]:
    """The latest finished call of each probe. Scores are not stored, so a regrade shows."""
    runs = _finished(store, model)
    latest = {_probe(run): run for run in runs}
    return {name: _score_of_run(store, latest[name], runs) for name in PROBES if name in latest}


def run_score(store: Store, run: Run) -> Score:
    return _score_of_run(store, run, _finished(store, run.model))


def _finished(store: Store, model: str) -> list[Run]:
    return [
        run
        for run in model_runs(store, model, RunKind.PROBE)
        if run.status is RunStatus.COMPLETE and run.summary.outcomes[Outcome.ERROR] < run.planned
    ]


def _probe(run: Run) -> str:
    return (run.label or "").removesuffix(_NEW_BASELINE)


def _score_of_run(store: Store, run: Run, runs: list[Run]) -> Score:
    probe = PROBES[_probe(run)]
    earlier = list(_comparable(store, run, runs))
    previous = earlier[-1] if earlier else None
    baseline = _baseline([*earlier, run]) if probe.likeness else None
    result = score(
        probe,
        _asked(store, run),
        baseline=_asked(store, baseline) if baseline and baseline is not run else None,
        previous=_asked(store, previous) if previous and previous is not baseline else None,
    )
    change = (
        replace(result.change, since=previous.started_at) if result.change and previous else None
    )
    return replace(result, change=change, time=run.started_at, cost_usd=run.summary.cost_usd)


def _comparable(store: Store, run: Run, runs: list[Run]) -> Iterator[Run]:
    """Earlier calls of the same probe, asked in the same way. Their sizes may differ."""
    same_probe = [
        other for other in runs if _probe(other) == _probe(run) and other.number < run.number
    ]
    settings = {
        series: {**get_series(store, series).settings, "panel": None}
        for series in {other.series for other in (*same_probe, run)}
    }
    return (other for other in same_probe if settings[other.series] == settings[run.series])


def _baseline(runs: list[Run]) -> Run | None:
    """The last call that the user named as one, or else the first with a usable reply."""
    usable = [run for run in runs if run.summary.outcomes[Outcome.CORRECT]]
    named = [run for run in usable if run.label != _probe(run)]
    return named[-1] if named else next(iter(usable), None)


def _asked(store: Store, run: Run) -> Asked:
    panel = stored_panel(store, get_series(store, run.series).panel or "")
    items = {item.id: item for item in panel.items} if panel else {}
    return [(items[s.item], s) for s in run_samples(store, run.id) if s.item in items]
