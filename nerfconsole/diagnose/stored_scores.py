"""The scores of stored probe runs. They are worked out from the samples, so a regrade shows."""

from collections.abc import Iterator

from msgspec.structs import replace

from nerfconsole.diagnose.measurements import Asked
from nerfconsole.diagnose.scores import Score, score
from nerfconsole.probes.registry import PROBES
from nerfconsole.records import Outcome, Run, RunKind, RunStatus
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import stored_panel
from nerfconsole.store.runs import model_runs
from nerfconsole.store.samples import run_samples
from nerfconsole.store.series import get_series

_NEW_BASELINE = " baseline"


def run_label(probe: str, *, new_baseline: bool) -> str:
    return probe + _NEW_BASELINE * new_baseline


def stored_scores(store: Store, model: str) -> dict[str, Score]:
    """The latest finished call of each probe, in the registry's order."""
    runs = _finished(store, model)
    latest = {_probe(run): run for run in runs}
    return {name: _score(store, latest[name], runs) for name in PROBES if name in latest}


def run_score(store: Store, run: Run) -> Score:
    return _score(store, run, _finished(store, run.model))


def _finished(store: Store, model: str) -> list[Run]:
    return [
        run
        for run in model_runs(store, model, RunKind.PROBE)
        if run.status is RunStatus.COMPLETE and run.summary.outcomes[Outcome.ERROR] < run.planned
    ]


def _probe(run: Run) -> str:
    return (run.label or "").removesuffix(_NEW_BASELINE)


def _score(store: Store, run: Run, runs: list[Run]) -> Score:
    probe = PROBES[_probe(run)]
    earlier = list(_comparable(store, run, runs))
    previous = earlier[-1] if earlier else None
    baseline = _baseline([*earlier, run]) if probe.likeness else None
    found = score(
        probe,
        _asked(store, run),
        baseline=_asked(store, baseline) if baseline and baseline is not run else None,
        previous=_asked(store, previous) if previous and previous is not baseline else None,
    )
    change = found.change and previous and replace(found.change, since=previous.started_at)
    return replace(found, change=change, time=run.started_at, cost_usd=run.summary.cost_usd)


def _comparable(store: Store, run: Run, runs: list[Run]) -> Iterator[Run]:
    """Earlier calls of the same probe, asked in the same way. Their sizes may differ."""
    same_probe = [one for one in runs if _probe(one) == _probe(run) and one.number < run.number]
    settings = {
        series: {**get_series(store, series).settings, "panel": None}
        for series in {one.series for one in (*same_probe, run)}
    }
    return (one for one in same_probe if settings[one.series] == settings[run.series])


def _baseline(runs: list[Run]) -> Run | None:
    """The last call that the user named as one, or else the first with a usable reply."""
    usable = [run for run in runs if run.summary.outcomes[Outcome.CORRECT]]
    named = [run for run in usable if run.label != _probe(run)]
    return named[-1] if named else next(iter(usable), None)


def _asked(store: Store, run: Run) -> Asked:
    panel = stored_panel(store, get_series(store, run.series).panel or "")
    items = {item.id: item for item in panel.items} if panel else {}
    return [(items[s.item], s) for s in run_samples(store, run.id) if s.item in items]
