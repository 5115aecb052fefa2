"""The one split of a series into its baseline and its present, for every screen and page."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from nerfconsole.records import BASELINE_RUNS, PULSE, Incident, Run, Verdict

_LATEST_RUNS = 7
_MOST_CHOOSING = 10


class Periods(NamedTuple):
    """Usable runs, oldest first. Those of incidents that have ended are in neither."""

    baseline: list[Run]
    present: list[Run]


def present_length(runs: int) -> int:
    """How many of so many runs are the present, when no incident is open."""
    return min(_LATEST_RUNS, runs // 2)


def split_runs(runs: Sequence[Run], verdict: Verdict) -> Periods:
    """As the verdict compared them. `runs` are all of its series' runs, or a stretch of them."""
    if not verdict.present:
        return _by_incidents(runs, verdict)

    def within(*stretches: tuple[int, int]) -> list[Run]:
        return [
            run for run in runs if run.usable and any(a <= run.number <= b for a, b in stretches)
        ]

    return Periods(within(*verdict.baseline), within(*verdict.present))


def _by_incidents(runs: Sequence[Run], verdict: Verdict) -> Periods:
    """For a verdict that does not say which runs it compared."""
    left_out = {
        number
        for incident in past_incidents(runs, ())
        if incident.ended != "accepted"
        for number in range(incident.start_run, incident.end_run or incident.start_run)
    }
    usable = [
        run
        for run in runs
        if run.usable and run.number not in left_out
        if verdict.since is None or run.started_at >= verdict.since
    ]
    if incident := verdict.open_incident:
        baseline = sum(run.started_at < incident.started_at for run in usable)
    else:
        baseline = len(usable) - present_length(len(usable))
    return Periods(usable[:baseline], usable[baseline:])


def past_incidents(runs: Sequence[Run], accepted: Iterable[int]) -> list[Incident]:
    """Those that have ended. Accepting ends one between two runs, so no run's verdict tells."""
    accepted, ended = set(accepted), {}
    for run in runs:
        if incident := run.verdict and run.verdict.incident:
            if incident.ended:
                ended[incident.alarm_run] = incident
            elif run.id in accepted:
                ended[incident.alarm_run] = replace(incident, end_run=run.number, ended="accepted")
    return list(ended.values())


def choosing_runs(usable: Sequence[Run]) -> tuple[int, int]:
    """How many of a series' first runs choose its pulse, and how many come before its first pulse.

    Those that choose it leave the baseline. A series with few runs can spare none.
    """
    before = next((n for n, run in enumerate(usable) if run.label == PULSE), len(usable))
    spare = min(before // 2, _MOST_CHOOSING)
    return spare if spare >= BASELINE_RUNS else 0, before
