"""Says which run each row of a samples table belongs to."""

import re
from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median
from typing import Any

from nerfconsole.exchange import sample_columns as sample_columns
from nerfconsole.exchange.incoming import IncomingRun, IncomingSeries, Intake, folded
from nerfconsole.exchange.sample_columns import ColumnParsers
from nerfconsole.panels.freeze import content_hash
from nerfconsole.records import RunStatus
from nerfconsole.tables.source import Batch, Source, quoted

RUN_COLUMNS = (
    "model", "run", "time", "series", "panel", "run_uid", "run_status", "run_planned",
    "run_ended_at", "digest", "run_error", "version", "cli_version", "machine",
)  # fmt: skip

_SERIES_KEY = re.compile(r"[0-9a-f]{16}")
_LONGEST_RUN = timedelta(days=2)
_LONG_PAUSE, _SHORT_PAUSE = timedelta(minutes=30), timedelta(minutes=2)
_STATUS = sample_columns.keyword(
    {str(status): status for status in RunStatus if status is not RunStatus.RUNNING},
    "complete, partial or stopped",
)

_Key = tuple[str, str, str, str, datetime | None]  # model, series, uid, label, time


class TableRuns:
    """Rows are one run when they share a uid; else a model and a `run`; else a model and a time."""

    def __init__(self, source: Source, parsers: ColumnParsers, intake: Intake) -> None:
        self._source, self._parsers, self._intake = source, parsers, intake
        self._places: dict[_Key, int] = {}
        self._series: dict[tuple[str, str], IncomingSeries] = {}
        self._spellings: Counter[str] = Counter()
        # A bundle lists its runs before its samples are read.
        self._listed = {run.uid: place for place, run in enumerate(intake.runs)}

    def of(
        self,
        batch: Batch,
        times: list[datetime | None],
        name: Callable[[Any], str],
        text: Callable[[Any], str | None],
    ) -> list[int]:
        models, series, uids, labels = (
            self._parsers.read(batch, column, name)
            for column in ("model", "series", "run_uid", "run")
        )
        self._spellings.update(models)
        fold = {model: folded(model) for model in set(models)}
        named = any(labels) or any(uids)
        moments = (
            [
                None if uid or run else time
                for uid, run, time in zip(uids, labels, times, strict=True)
            ]
            if named
            else times
        )
        if any(uids):
            labels = ["" if uid else label for uid, label in zip(uids, labels, strict=True)]
        keys = list(zip(map(fold.__getitem__, models), series, uids, labels, moments, strict=True))
        first_places = dict(zip(reversed(keys), reversed(range(len(keys))), strict=True))
        for key in sorted(first_places, key=first_places.__getitem__):
            if key not in self._places:  # a difference of key views would walk every run so far
                self._places[key] = self._new_run(batch, first_places[key], key, text)
        places = list(map(self._places.__getitem__, keys))
        if named and not self._listed:
            self._widen(set(zip(places, times, strict=True)))
        return places

    def finish(self) -> None:
        """Gives each model its commonest spelling."""
        by_use = sorted(self._spellings, key=lambda model: (self._spellings[model], model))
        usual = {folded(model): model for model in by_use}
        for (model, *_), place in self._places.items():
            run = self._intake.runs[place]
            run.model = run.model or usual[model] or None
            first, last = run.started_at, run.ended_at
            if run.label and first and last and last - first > _LONGEST_RUN:
                self._intake.notices["long run"] = (
                    f"Run {quoted(run.label)} spans {(last - first).days} days. If the `run` column"
                    " starts again each day, give every run a value of its own."
                )

    def _widen(self, seen: set[tuple[int, datetime | None]]) -> None:
        for place, time in seen:
            if time:
                run = self._intake.runs[place]
                run.started_at = min(run.started_at or time, time)
                run.ended_at = max(run.ended_at or time, time)

    def _new_run(
        self, batch: Batch, place: int, key: _Key, text: Callable[[Any], str | None]
    ) -> int:
        model, series, uid, label, time = key
        if self._listed:
            if uid not in self._listed:
                raise self._source.mistake(
                    "its run is not in the manifest. Export again.", batch.rows[place]
                )
            return self._listed[uid]

        def cell(column: str, parse: Callable[[Any], Any]) -> Any:
            return self._parsers.read_cell(batch, column, place, parse)

        run = IncomingRun(
            model=None,
            series=self._series_of(
                model, series, cell("panel", sample_columns.name), exported=bool(uid)
            ),
            file=self._source.name,
            row=batch.rows[place],
            uid=uid or None,
            label="" if uid else "/".join(filter(None, (series, label))),
            started_at=time,
            ended_at=cell("run_ended_at", self._parsers.time),
            status=cell("run_status", _STATUS) or RunStatus.COMPLETE,
            planned=cell("run_planned", self._parsers.count) or 0,
            digest=cell("digest", text) or None,
            machine=cell("machine", text) or None,
            error=cell("run_error", text) or None,
            version=(cell("version", text) or None) if uid else None,
            cli_version=cell("cli_version", text) or None,
        )
        return self._intake.add_run(run)

    def _series_of(self, model: str, label: str, panel: str, *, exported: bool) -> IncomingSeries:
        if (model, label) not in self._series:
            settings = {"source": "samples file"} | ({"series": label} if label else {})
            kept = bool(_SERIES_KEY.fullmatch(label))
            self._series[model, label] = IncomingSeries(
                key=label if kept else content_hash(settings),
                settings={"source": "samples file"} if kept else settings,
                panel_hash=panel or None,
                unplanned=not exported,
            )
        return self._series[model, label]


def any_close(times: list[datetime | None]) -> bool:
    ordered = sorted(filter(None, set(times)))
    return any(later - earlier <= _LONG_PAUSE for earlier, later in pairwise(ordered))


def run_starts(asked: dict[datetime, set[str]]) -> dict[datetime, datetime]:
    """For each time, when its run began. `asked` holds one model's items by their time.

    A run ends at a long pause, or at a short one after which the items come round again.
    """
    every_item = set().union(*asked.values())
    if median(map(len, asked.values())) > len(every_item) / 2:
        return {time: time for time in asked}  # each time is a whole run already
    times = sorted(asked)
    starts, in_run = {times[0]: times[0]}, set(asked[times[0]])
    for previous, time in pairwise(times):
        comes_round = not in_run.isdisjoint(asked[time] - asked[previous])
        if time - previous > (_SHORT_PAUSE if comes_round else _LONG_PAUSE):
            starts[time], in_run = time, set()
        else:
            starts[time] = starts[previous]
        in_run |= asked[time]
    return starts
