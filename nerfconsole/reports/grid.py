"""Items by runs, one mark for each sample, sorted so that a change stands out."""

from nerfconsole.documents.blocks import Grid, Private
from nerfconsole.records import Outcome, Run
from nerfconsole.reports.lengths import (
    LENGTH_MARKS,
    MOST_RUNS,
    Lengths,
    length_marks,
    length_shifts,
)
from nerfconsole.store.connection import Store
from nerfconsole.store.tallies import Tally, item_tallies, outcome_grid
from nerfconsole.text import date

_OUTCOME_MARKS = {Outcome.CORRECT: "·", Outcome.WRONG: "×", Outcome.UNPARSED: "×"}
_OUTCOME_LEGEND = {"·": "correct", "×": "wrong or unparsed", "○": "left out of accuracy"}
_MOST_ROWS = 80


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


def grid_of_lengths(lengths: Lengths, baseline: list[Run], present: list[Run]) -> Grid:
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
