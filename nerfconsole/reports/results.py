"""The report's sections of figures: effects, grids, scores, excluded samples and controls."""

from collections.abc import Iterator

from nerfconsole.documents.blocks import Block, Bullets, Code, Grid, Line, Paragraph, Private, Table
from nerfconsole.records import Outcome, Run, State, Verdict
from nerfconsole.reports.evidence import EXCLUDED, Control, Evidence
from nerfconsole.reports.lengths import (
    LENGTH_MARKS,
    LENGTH_SIGNALS,
    MOST_RUNS,
    Lengths,
    histograms,
    length_marks,
    length_shifts,
)
from nerfconsole.reports.periods import Period, outcome_counts
from nerfconsole.reports.wording import UNKNOWN, changes_table, signal_line, sized, span, state
from nerfconsole.store.connection import Store
from nerfconsole.store.tallies import Tally, item_tallies, outcome_grid
from nerfconsole.text import counted, date, percent, signed, whole

_INTERVALS = "In brackets, 95% intervals for this panel: paired by item, day-to-day noise included."
_EXCLUSIONS = {
    Outcome.TRUNCATED: "Truncated",
    Outcome.REFUSED: "Refused",
    Outcome.OTHER_MODEL: "From another model",
    Outcome.ERROR: "Error, after retries",
}
_OUTCOME_MARKS = {Outcome.CORRECT: "·", Outcome.WRONG: "×", Outcome.UNPARSED: "×"}
_OUTCOME_LEGEND = {"·": "correct", "×": "wrong or unparsed", "○": "left out of accuracy"}
_MOST_ROWS = 80


def baseline_and_present(evidence: Evidence) -> Iterator[Block]:
    if not evidence.periods:
        return
    rows: list[list[Line]] = [
        [period.name, span(period.runs), percent(period.accuracy, 1), whole(period.tokens)]
        for period in evidence.periods
    ]
    yield Table(["Period", "Runs", "Accuracy", "Output tokens"], rows, frozenset({2, 3}))
    note = "Accuracy pools a period's samples. Tokens are the median of its runs' medians."
    if any(incident.ended != "accepted" for incident in evidence.past):
        note += " The runs of an incident that is over are in neither period."
    yield Paragraph(note, aside=True)


def effects(evidence: Evidence) -> Iterator[Block]:
    verdict = evidence.verdict
    if not verdict.effects:
        return
    yield changes_table(list(dict.fromkeys((*verdict.changes, *verdict.effects))))
    alarmed = "" if verdict.open_incident else " None of these raised an alarm."
    yield Paragraph(f"Each is against the baseline. {_INTERVALS}{alarmed}", aside=True)
    if confirmed := [
        (signal_line(c), f": {sized(c.confirmed)}") for c in verdict.changes if c.confirmed
    ]:
        yield Paragraph("Confirmed by the runs after the alarm, which had no part in raising it:")
        yield Bullets(confirmed)


def grids(store: Store, evidence: Evidence, lengths: Lengths) -> Iterator[Block]:
    if len(evidence.periods) < 2:
        return
    baseline, present = (period.runs for period in evidence.periods)
    drawn = []
    if evidence.periods[-1].accuracy is not None:
        drawn.append(grid_of_outcomes(store, baseline, present))
    if _lengths_matter(evidence, lengths):
        drawn.append(_grid_of_lengths(lengths, baseline, present))
    yield from drawn
    if drawn:
        yield Paragraph(
            "Each row is an item and each column a run, with the baseline left of the line and the"
            f" present right of it (the latest {MOST_RUNS} runs of each). The items that fell most"
            " are at the top. Some fall by chance in any series.",
            aside=True,
        )


def _lengths_matter(evidence: Evidence, lengths: Lengths) -> bool:
    moved = {change.signal for change in evidence.verdict.changes}
    return bool(lengths.periods and (lengths.spike or moved & LENGTH_SIGNALS))


def spread(evidence: Evidence, lengths: Lengths) -> Iterator[Block]:
    if _lengths_matter(evidence, lengths):
        yield from histograms(lengths)
        yield Paragraph(
            "The share of each period's replies at each length. A spike at one count fits a limit"
            " on the server. A tail beside the usual length fits some replies being served in"
            " another way.",
            aside=True,
        )


def flagged(evidence: Evidence) -> Iterator[Block]:
    if not evidence.flags:
        return
    yield Paragraph(
        f"The sender flagged {counted(len(evidence.flags), 'item')} as doubtful, after seeing"
        " replies. The finding above includes them."
    )
    if without := evidence.verdict.unflagged:
        yield _variants("Items", {"All": evidence.verdict, "Without the flagged ones": without})
    withheld = {item.id for item in evidence.panel.items if item.withheld} if evidence.panel else ()
    rows: list[list[Line]] = [
        [Code(item), Private(Private(why or UNKNOWN, "text", UNKNOWN), "note", UNKNOWN)]
        if item not in withheld
        else [Code(item), UNKNOWN]
        for item, why in evidence.flags.items()
    ]
    yield Private(Table(["Flagged item", "Reason"], rows), "name")


def probe_scores(evidence: Evidence) -> Iterator[Block]:
    scores = [period.probes for period in evidence.periods]
    if not (probes := sorted(set().union(*scores))):
        return
    changes = {
        probe: (scores[-1][probe].accuracy or 0) - (scores[0][probe].accuracy or 0)
        for probe in scores[0].keys() & scores[-1].keys()
    }
    rows: list[list[Line]] = [
        [
            Private(probe or "(no probe)", "name", f"Probe {probes.index(probe) + 1}"),
            *(_score(by_probe.get(probe, Tally())) for by_probe in scores),
            signed(100 * changes[probe], ".0f") if probe in changes else UNKNOWN,
        ]
        for probe in sorted(probes, key=lambda probe: changes.get(probe, 0.0))
    ]
    header = ["Probe", *(period.name for period in evidence.periods), "Change"]
    if len(scores) == 1:
        header, rows = header[:-1], [row[:-1] for row in rows]
    yield Table(header, rows, numeric=frozenset({1, 2, 3}))
    yield Paragraph(
        "Scores out of 100, with correct and graded samples. These are"
        " counts and not tests: with few samples, a probe moves by chance.",
        aside=True,
    )


def excluded(evidence: Evidence) -> Iterator[Block]:
    if unusable := [run for run in evidence.runs if not run.usable]:
        yield Paragraph(
            f"Left out whole, with over 20% of their samples missing or in error: {span(unusable)}."
        )
    counts = outcome_counts(run for run in evidence.runs if run.usable)
    if not evidence.periods:
        return
    if not (total := sum(counts[outcome] for outcome in EXCLUDED)):
        yield Paragraph(
            f"Of the {counted(counts.total(), 'sample')} in usable runs, none was truncated,"
            " refused, served by another model or lost to an error, so there is none to recount."
        )
    else:
        yield Paragraph(
            f"Accuracy leaves out {total:,} of the {counted(counts.total(), 'sample')} in usable"
            " runs, since they are no answer of this model, right or wrong."
        )
        yield _exclusions(evidence.periods)
        yield from _recounts(evidence)
    due = sum(run.due for run in evidence.runs if run.usable)
    if missing := due - counts.total():
        yield Paragraph(f"Runs that ended early never asked {counted(missing, 'sample')}.")


def controls(evidence: Evidence) -> Iterator[Block]:
    if not evidence.runs:
        return
    if evidence.status.model and evidence.status.model.control:
        yield Paragraph("This model is itself watched as a control for others.")
    if not evidence.controls:
        yield Paragraph(
            "No control model was watched beside it, so nothing here tells a change in the model"
            " from one in the route, account or tools through which it was asked."
        )
        return
    names = [f"{period.name} runs" for period in evidence.periods]
    yield Table(
        ["Control", "Verdict", *names, "Why"],
        [_control_row(control, evidence.periods) for control in evidence.controls],
    )
    yield Paragraph(
        "A control that moves at the same time points to something that both share. One that"
        " holds still counts against that only if it was run in both periods, by the same route.",
        aside=True,
    )


def _score(tally: Tally) -> str:
    if tally.accuracy is None:
        return UNKNOWN
    return f"{100 * tally.accuracy:.0f} ({tally.correct:,}/{tally.graded:,})"


def _variants(title: str, verdicts: dict[str, Verdict]) -> Table:
    return Table(
        [title, "Verdict", "Change in accuracy"],
        [
            [name, state(verdict), sized(verdict.effect_on("accuracy"))]
            for name, verdict in verdicts.items()
        ],
    )


def _exclusions(periods: list[Period]) -> Table:
    counts = [outcome_counts(period.runs) for period in periods]
    rows: list[list[Line]] = [
        [name, *(f"{count[outcome]:,} ({count[outcome] / count.total():.1%})" for count in counts)]
        for outcome, name in _EXCLUSIONS.items()
    ]
    return Table(["Outcome", *(period.name for period in periods)], rows, frozenset({1, 2}))


def _recounts(evidence: Evidence) -> Iterator[Block]:
    if not evidence.recounts:
        return
    verdict = evidence.verdict
    recounts = {f"counted as {outcome}": recount for outcome, recount in evidence.recounts.items()}
    variants = {name.capitalize(): recount for name, recount in recounts.items()}
    yield _variants("Excluded samples", {"Left out, as reported": verdict, **variants})
    differing = [
        f"{name}, the verdict is {recount.label}"
        for name, recount in recounts.items()
        if (recount.state, recount.provisional) != (verdict.state, verdict.provisional)
    ]
    if differing:
        yield Paragraph(f"The finding depends on how they are counted: {'; '.join(differing)}.")
    else:
        yield Paragraph("Counting them either way does not change the finding.")


def _control_row(control: Control, periods: list[Period]) -> list[Line]:
    verdict, model = control.status.verdict, control.status.model
    days = [(p.runs[0].started_at.date(), p.runs[-1].started_at.date()) for p in periods]
    counts = [
        sum(first <= run.started_at.date() <= last for run in control.runs) for first, last in days
    ]
    why = verdict.headline
    if verdict.state is State.STABLE and (accuracy := verdict.effect_on("accuracy")):
        why = f"{why} Accuracy lately: {sized(accuracy)}."
    asked = f" ({model.provider}/{model.model_id})" if model else ""
    return [(Code(control.status.name), asked), state(verdict), *map(str, counts), why]


def grid_of_outcomes(store: Store, baseline: list[Run], present: list[Run]) -> Grid:
    before, after = (item_tallies(store, [run.id for run in own]) for own in (baseline, present))
    runs = [*baseline[-MOST_RUNS:], *present[-MOST_RUNS:]]
    marks = {
        item: {run: _OUTCOME_MARKS.get(outcome, "○") for run, outcome in outcomes.items()}
        for item, outcomes in outcome_grid(store, [run.id for run in runs]).items()
        if before.get(item, Tally()).graded or after.get(item, Tally()).graded
    }

    def order(item: str) -> tuple[float, float]:
        old, new = (tallies.get(item, Tally()).accuracy for tallies in (before, after))
        return (0, 0) if old is None or new is None else (new - old, old)

    ordered = sorted(marks, key=order)
    return _grid("Outcomes", ordered, marks, baseline, present, _OUTCOME_LEGEND)


def _grid_of_lengths(lengths: Lengths, baseline: list[Run], present: list[Run]) -> Grid:
    marks, shifts = length_marks(lengths), length_shifts(lengths)
    ordered = sorted(marks, key=lambda item: shifts.get(item, 0))
    title = f"{lengths.kind} tokens, against each item's usual length"
    return _grid(title, ordered, marks, baseline, present, LENGTH_MARKS)


def _grid(
    title: str,
    ordered: list[str],
    marks: dict[str, dict[int, str]],
    baseline: list[Run],
    present: list[Run],
    legend: dict[str, str],
) -> Grid:
    runs = [*baseline[-MOST_RUNS:], *present[-MOST_RUNS:]]
    rows: list[tuple[str | Private, str]] = [
        (Private(item, "name", ""), "".join(marks[item].get(run.id, " ") for run in runs))
        for item in ordered[:_MOST_ROWS]
    ]
    used = {mark for _, row in rows for mark in row}
    legend = {mark: meaning for mark, meaning in legend.items() if mark in used}
    dates = [date(run.started_at) for run in runs]
    return Grid(title, rows, len(ordered), len(baseline[-MOST_RUNS:]), legend, dates)
