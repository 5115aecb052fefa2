"""A probe's samples as a score from 0 to 100. docs/probes.md gives each formula."""

import json
from collections import Counter
from datetime import datetime
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from nerfconsole.diagnose import measurements
from nerfconsole.diagnose.likeness import LIKENESS
from nerfconsole.diagnose.measurements import Asked, Measurements
from nerfconsole.probes.probe import Probe
from nerfconsole.records import GRADED, Outcome
from nerfconsole.stats.intervals import Range, paired_change, wilson

_MOST_CHARACTERS_A_TOKEN = 8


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
    found = Score(
        probe=probe.name,
        samples=len(asked),
        outcomes={outcome: counts[outcome] for outcome in Outcome},
        measurements=_measure(probe, answered) if answered else {},
    )
    if not answered:
        return replace(found, reason="no request was answered")
    if probe.needs == "tools" and _tools_dropped(answered):
        return replace(found, reason="the server left the tools out of the prompt", measurements={})
    if probe.likeness:
        return _against_baseline(found, answered, _answered(baseline), _answered(previous))
    marks = _marks(probe, answered)
    if not marks:
        return replace(found, reason="no reply could be graded")
    before = _marks(probe, _answered(previous))
    if moves := [mark - before[name] for name, mark in marks.items() if name in before]:
        points, low, high = (round(100 * end, 1) for end in paired_change(moves))
        found = replace(found, change=Change(points=points, low=low, high=high))
    return _scored(found, _mean_mark(probe, list(marks.values())))


def _answered(asked: Asked | None) -> Asked:
    return [(item, sample) for item, sample in asked or [] if sample.outcome is not Outcome.ERROR]


def _marks(probe: Probe, asked: Asked) -> dict[str, float]:
    """One mark for each sample, or for each question where all its forms must be right."""
    counted = GRADED | {Outcome.REFUSED} if probe.scored_by == "willingness" else GRADED
    usable = [(item, sample) for item, sample in asked if sample.outcome in counted]
    if probe.scored_by == "question":
        groups = measurements.by_question(usable).items()
        return {name: float(all(s.outcome is Outcome.CORRECT for s in one)) for name, one in groups}
    marks = {item.id: float(sample.outcome is Outcome.CORRECT) for item, sample in usable}
    if probe.scored_by == "confidence":
        return {item.id: marks[item.id] - measurements.brier(sample) for item, sample in usable}
    return marks


def _mean_mark(probe: Probe, marks: list[float]) -> Range:
    if probe.scored_by != "confidence":
        return wilson(fmean(marks), len(marks))
    # These marks run from -1 (sure and wrong) to 1 (sure and right).
    return Range(*(max(0.0, 2 * end - 1) for end in wilson((fmean(marks) + 1) / 2, len(marks))))


def _against_baseline(found: Score, asked: Asked, baseline: Asked, previous: Asked) -> Score:
    if not baseline:
        return replace(found, reason="no baseline yet; the next call is scored against this one")
    alike = LIKENESS[found.probe](baseline, asked)
    if alike is None:
        return replace(found, reason="too few usable replies are shared with the baseline")
    if alike.differs:
        found = replace(found, measurements={"differs in": alike.differs, **found.measurements})
    if before := LIKENESS[found.probe](baseline, previous):
        points = round(100 * (alike.score.centre - before.score.centre), 1)
        found = replace(found, change=Change(points=points))
    return _scored(found, alike.score)


def _scored(found: Score, share: Range) -> Score:
    centre, low, high = (round(100 * end, 1) for end in share)
    return replace(found, score=centre, low=low, high=high)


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
