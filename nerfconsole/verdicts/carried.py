"""An alarm that outlives a change of settings.

A new series takes whatever it finds as its baseline, a degraded model included. So the alarm of
the series before it stands, until the user accepts it or the old level is back.
"""

from collections.abc import Collection, Sequence
from statistics import fmean
from typing import Any

from msgspec.structs import replace

from nerfconsole.records import BASELINE_RUNS, Caveat, Incident, Run, Series, State, Verdict
from nerfconsole.store.connection import Store
from nerfconsole.store.series import current_verdict
from nerfconsole.text import listed


def standing_alarm(store: Store, earlier: Series) -> Verdict | None:
    verdict = current_verdict(store, earlier.id)
    is_bad = verdict and verdict.state in (State.DEGRADED, State.CHANGED)
    return verdict if is_bad and not earlier.imported else None


def changed_settings(before: dict[str, Any], after: dict[str, Any]) -> str:
    """Their names alone, since a value may be a private prompt."""
    names = sorted(name for name in before | after if before.get(name) != after.get(name))
    return "its source" if "source" in names or not names else listed(names)


def carry(alarm: Verdict, own: Verdict, changed: str) -> Verdict:
    """The earlier series' alarm, as the verdict of a series whose own is no worse."""
    if own.state in (State.DEGRADED, alarm.state):
        return own
    caveat = Caveat(
        f"This alarm is from before the settings changed (in {changed}). It stands until the old"
        " level is back.",
        f"the previous series ended {alarm.state}",
        "`nerfconsole accept` ends it.",
        leads=True,
    )
    return replace(
        alarm,
        carried=True,
        caveats=(caveat,),
        runs=own.runs,
        findings=own.findings,
        in_doubt=False,
        levels=own.levels,
        unflagged=None,
    )


def end_of(
    alarm: Verdict, runs: Sequence[Run], accepted: Collection[int], *, same_panel: bool
) -> Incident | None:
    """How and when the runs of the new series ended the alarm, if they have."""
    assert alarm.incident
    for place, run in enumerate(runs):
        latest = [own for own in runs[: place + 1] if own.usable][-BASELINE_RUNS:]
        if same_panel and len(latest) == BASELINE_RUNS and _is_back(alarm, latest):
            return replace(alarm.incident, end_run=run.number, ended="recovered")
        if run.id in accepted:
            return replace(alarm.incident, end_run=run.number, ended="accepted")
    return None


def _is_back(alarm: Verdict, runs: Sequence[Run]) -> bool:
    """Whether they have made up half of the change. A summary tells that of two signals alone."""
    lead = alarm.lead
    if lead is None or lead.probe or lead.signal not in ("accuracy", "output_tokens"):
        return False
    band = alarm.accuracy_band if lead.signal == "accuracy" else alarm.tokens_band
    levels = [getattr(run.summary, lead.signal) for run in runs]
    if band is None or None in levels:
        return False
    now = fmean(levels)
    moved = now - band.centre if lead.unit == "points" else now / band.centre - 1
    return moved / lead.change < 0.5
