"""What happened around a series' runs that may explain a change."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from nerfconsole.records import Mark, Run, Series
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import accepts, notes
from nerfconsole.store.runs import series_runs
from nerfconsole.text import one_line

_Kind = Literal["served_model", "host", "fingerprint", "cli_version", "digest"]
_PATH: dict[_Kind, tuple[str, Callable[[Run], str | None]]] = {
    "cli_version": ("CLI version", lambda run: run.cli_version),
    "host": ("serving host", lambda run: None if run.summary.mixed_hosts else run.summary.host),
    "served_model": ("served model", lambda run: run.summary.served_model),
    "digest": ("weights' digest", lambda run: run.digest),
    "fingerprint": ("fingerprint", lambda run: run.summary.fingerprint),
}


def series_marks(store: Store, series: Series, runs: Sequence[Run]) -> list[Mark]:
    """The marks on `runs`, which are all the series' runs or a stretch of them, oldest first."""
    if not runs:
        return []
    whole = series_runs(store, series.id)
    accepted = accepts(store, series.id)
    marks = [*path_marks(whole), *_note_marks(store, series, whole)]
    marks += [
        Mark(run.number, accepted[run.id], "accept", "accepted as the new baseline")
        for run in whole
        if run.id in accepted
    ]
    numbers = {run.number for run in runs}
    return sorted((mark for mark in marks if mark.run in numbers), key=lambda mark: mark.time)


def path_marks(runs: Sequence[Run]) -> Iterator[Mark]:
    """Changes in what served the runs."""
    for kind, (name, read) in _PATH.items():
        last, seen = None, set()
        for run in runs:
            if not (value := read(run)):
                continue
            # Vendors rotate among a few fingerprints all day, so only a new one is news.
            if last not in (None, value) and not (kind == "fingerprint" and value in seen):
                change = f"from {one_line(last or '', 60)} to {one_line(value, 60)}"
                yield Mark(run.number, run.started_at, kind, f"{name} changed {change}")
            last = value
            seen.add(value)


def _note_marks(store: Store, series: Series, runs: Sequence[Run]) -> Iterator[Mark]:
    """A note sits on the first run that it could have affected, or else on the latest."""
    times = [run.started_at for run in runs]
    for time, text in notes(store, series.model):
        if runs and time >= min(series.created_at, times[0]):
            yield Mark(
                runs[min(bisect_left(times, time), len(runs) - 1)].number, time, "note", text
            )
