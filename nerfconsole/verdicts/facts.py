"""What happened around a series' runs that may explain a change."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from nerfconsole.records import Fact, FactKind, Run, Series
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import accepts, notes
from nerfconsole.store.runs import series_runs
from nerfconsole.text import one_line

_PATH: dict[FactKind, tuple[str, Callable[[Run], str | None]]] = {
    "cli_version": ("CLI version", lambda run: run.cli_version),
    "host": ("serving host", lambda run: None if run.summary.mixed_hosts else run.summary.host),
    "served_model": ("served model", lambda run: run.summary.served_model),
    "digest": ("weights", lambda run: run.digest),
    "fingerprint": ("fingerprint", lambda run: run.summary.fingerprint),
}


def series_facts(store: Store, series: Series, runs: Sequence[Run]) -> list[Fact]:
    """The facts on `runs`, which are all the series' runs or a stretch of them, oldest first."""
    if not runs:
        return []
    whole = series_runs(store, series.id)
    accepted = accepts(store, series.id)
    facts = [*path_facts(whole), *_notes(store, series, whole)]
    facts += [
        Fact(run.number, accepted[run.id], "accept", "accepted as the new baseline")
        for run in whole
        if run.id in accepted
    ]
    numbers = {run.number for run in runs}
    return sorted((fact for fact in facts if fact.run in numbers), key=lambda fact: fact.time)


def path_facts(runs: Sequence[Run]) -> Iterator[Fact]:
    """Changes in what served the runs."""
    for kind, (name, read) in _PATH.items():
        last, seen = None, set()
        for run in runs:
            if not (value := read(run)):
                continue
            # Vendors rotate among a few fingerprints all day, so only a new one is news.
            if last not in (None, value) and not (kind == "fingerprint" and value in seen):
                change = f"from {one_line(last or '', 60)} to {one_line(value, 60)}"
                yield Fact(run.number, run.started_at, kind, f"{name} changed {change}")
            last = value
            seen.add(value)


def _notes(store: Store, series: Series, runs: Sequence[Run]) -> Iterator[Fact]:
    """A note sits on the first run that it could have affected, or else on the latest."""
    times = [run.started_at for run in runs]
    for time, text in notes(store, series.model):
        if runs and time >= min(series.created_at, times[0]):
            yield Fact(
                runs[min(bisect_left(times, time), len(runs) - 1)].number, time, "note", text
            )
