"""Each model's score on each probe, from its watched runs or from its probe calls."""

from typing import TYPE_CHECKING

from msgspec import Struct

from nerfconsole.console.content import day
from nerfconsole.console.history import ids
from nerfconsole.store.connection import Store
from nerfconsole.store.tallies import Tally, probe_tallies
from nerfconsole.text import counted, signed
from nerfconsole.verdicts.periods import split_runs
from nerfconsole.watch.status import ModelStatus

if TYPE_CHECKING:
    from nerfconsole.diagnose.scores import Score


class Cell(Struct, frozen=True):
    score: float | None  # out of 100
    facts: list[str]
    details: str


Sheet = dict[str, dict[str, Cell]]  # by probe, then by model


def watched_sheet(statuses: list[ModelStatus], store: Store) -> Sheet:
    sheet: Sheet = {}
    for one in statuses:
        baseline, recent = split_runs(one.runs, one.verdict)
        runs = recent or baseline
        panel = f"the {one.model.panel} panel" if one.model else "imported items"
        for probe, by_run in probe_tallies(store, ids(runs)).items():
            tally = sum(by_run.values(), Tally())
            right = f"{tally.correct:,} of {counted(tally.graded, 'graded sample')} correct"
            details = f"{right}, over the last {counted(len(runs), 'run')} of {panel}."
            score = None if tally.accuracy is None else 100 * tally.accuracy
            sheet.setdefault(probe, {})[one.name] = Cell(score, [], details)
    return dict(sorted(sheet.items()))


def probed_sheet(statuses: list[ModelStatus], store: Store) -> Sheet:
    from nerfconsole.diagnose.scores import stored_scores

    sheet: Sheet = {}
    for one in statuses:
        for probe, found in stored_scores(store, one.name).items():
            sheet.setdefault(probe, {})[one.name] = _probed(found)
    return sheet


def _probed(found: "Score") -> Cell:
    facts = [] if found.score is None else [f"95%: {found.low:.0f} to {found.high:.0f}"]
    facts += [counted(found.samples, "sample"), *([day(found.time)] if found.time else [])]
    parts = [found.reason] if found.reason else []
    if change := found.change:
        clear = (change.low or 0) > 0 or (change.high or 0) < 0
        noise = ", beyond noise" if clear else "" if change.low is None else ", within noise"
        parts.append(f"{signed(change.points, '.0f')} since the last call{noise}")
    parts += [
        f"{name} {value if isinstance(value, str) else format(value, 'g')}"
        for name, value in found.measurements.items()
        if value is not None
    ]
    return Cell(found.score, facts, " · ".join(parts))
