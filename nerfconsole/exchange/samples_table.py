"""Reads a samples file, ours or anyone's with the same columns, into runs and their samples."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from statistics import median
from typing import Any

from msgspec.structs import replace

from nerfconsole.exchange.incoming import (
    IncomingRun,
    IncomingSeries,
    Intake,
    ReadOptions,
    Samples,
    ending_of,
    folded,
    plain_item,
)
from nerfconsole.exchange.sample_cells import COLUMNS, Spelling
from nerfconsole.graders.grading import check_item, grade
from nerfconsole.panels.freeze import content_hash
from nerfconsole.records import Ending, Grade, Outcome, Reply, RunStatus, Stop
from nerfconsole.store.format import stamp
from nerfconsole.tables.cells import check_undamaged
from nerfconsole.tables.source import Row, Source, quoted, some_of
from nerfconsole.tables.tables import Table, read_table
from nerfconsole.text import counted

# Other names for a column, used when the file lacks the column itself.
_ALIASES = {
    "item": ("item_id", "question_id"),
    "correct": ("is_correct",),
    "model": ("model_name",),
    "time": ("timestamp", "datetime", "date"),
    "run": ("run_id",),
    "repeat": ("epoch",),
    "output_tokens": ("completion_tokens",),
    "input_tokens": ("prompt_tokens",),
    "question": ("prompt",),
    "target": ("expected_answer", "expected"),
    "reply": ("response", "completion"),
}
_KNOWN = COLUMNS.union(*_ALIASES.values())
# These are read from a run's first row alone.
_OF_A_RUN = frozenset((
    "panel", "run_status", "run_planned", "run_ended_at", "run_error", "digest", "machine",
    "version", "cli_version", "run_stopped_by",
))  # fmt: skip
_ENDINGS = {
    "truncated": "truncated",
    "refused": "refused",
    "other_model": "other_model",
    "error": "failed",
}
_LONGEST_RUN = timedelta(days=2)
_LONG_PAUSE, _SHORT_PAUSE = timedelta(minutes=30), timedelta(minutes=2)

_Fields = dict[str, Any]
_folded, _stamp = lru_cache(maxsize=1_000)(folded), lru_cache(maxsize=1_000)(stamp)


def read_samples(source: Source, options: ReadOptions, intake: Intake) -> Samples:
    """Reads a table's samples. If a manifest gave `intake` runs, the rows must be theirs."""
    table = _open(source)
    if table.first_rows:
        yield from _SamplesFile(source, table, options, intake).samples()


def _open(source: Source) -> Table:
    """The table, with each column under its usual name."""
    table = read_table(source, _KNOWN)
    aliases = {
        column: alias
        for column, others in _ALIASES.items()
        for alias in reversed(others)
        if alias in table.columns and column not in table.columns
    }
    first = table.first_rows[0].cells if table.first_rows else {}
    day_and_clock = "date" in table.columns and ":" in str(first.get("time")).strip()[:3]
    if not (aliases or day_and_clock):
        return table

    def usual(row: Row) -> Row:
        cells = row.cells | {column: row.cells.get(alias) for column, alias in aliases.items()}
        if day_and_clock:
            day = str(cells.get("date")).removesuffix(" 00:00:00")
            cells["time"] = f"{day} {cells.get('time') or ''}"
        return row._replace(cells=cells)

    first_rows, rows = list(map(usual, table.first_rows)), map(usual, table.rows)
    return Table([*table.columns, *aliases], table.separator, first_rows, rows)


class _SamplesFile:
    def __init__(self, source: Source, table: Table, options: ReadOptions, intake: Intake) -> None:
        self._source, self._table, self._intake = source, table, intake
        spelling = Spelling(source, options, table.separator, lambda: _open(source).rows)
        self._parsers = spelling.parsers(ours="run_uid" in table.columns)
        self._empty = "" if table.separator else None
        self._listed = {run.uid: run for run in intake.runs}
        self._runs: dict[tuple[str, str, str | datetime | None], IncomingRun] = {}
        self._series: dict[tuple[str, str], IncomingSeries] = {}

    def samples(self) -> Samples:
        self._check_columns()
        starts, spellings = self._starts_by_pauses(), Counter[str]()
        has_own_times = bool(starts) or "run" in self._table.columns
        has_own_times &= "sample_time" not in self._table.columns
        of_a_sample = COLUMNS - _OF_A_RUN
        for row in self._table.rows:
            fields = self._parsed(row, of_a_sample)
            spellings[model := fields.pop("model", "")] += 1
            model, time = _folded(model), fields.pop("time", None)
            run = self._run_of(row, fields, model, starts.get((model, time), time))
            if asked_at := fields.pop("sample_time", has_own_times and time):
                fields["time"] = _stamp(asked_at)
            try:
                self._complete(fields, run.series)
            except ValueError as error:
                raise self._source.mistake(str(error), row.number) from None
            yield run, row.number, fields
        # Each model gets its commonest spelling.
        usual = {folded(m): m for m in sorted(spellings, key=lambda m: (spellings[m], m))}
        for (model, *_), run in self._runs.items():
            run.model = usual[model] or None
            first, last = run.started_at, run.ended_at
            if run.label and first and last and last - first > _LONGEST_RUN:
                self._intake.notices["long run"] = (
                    f"Run {quoted(run.label)} spans {(last - first).days} days. If the `run` column"
                    " starts again each day, give every run a value of its own."
                )

    def _parsed(self, row: Row, columns: frozenset[str]) -> _Fields:
        """The row's cells in these columns, less the empty ones."""
        fields = {}
        for column, value in row.cells.items():
            if value is not None and value != self._empty and column in columns:
                try:
                    fields[column] = self._parsers[column](value)
                except (ValueError, TypeError) as error:
                    nested = isinstance(error, TypeError)  # a list cannot be remembered
                    cause = "is not a single value. Write one." if nested else error
                    told = f"{column} {quoted(value)} {cause}"
                    raise self._source.mistake(told, row.number) from None
        return fields

    def _check_columns(self) -> None:
        names = set(self._table.columns)
        if unread := [name for name in self._table.columns if name not in _KNOWN]:
            self._intake.notices["unread"] = f"Columns that are not read: {some_of(unread)}."
        gradable = names & {"outcome", "correct", "error"} or {"reply", "target"} <= names
        if "item" not in names or not gradable:
            missing = "`outcome` or `correct`" if "item" in names else "`item`"
            has_header = bool(self._table.separator) or self._source.suffix == ".xlsx"
            raise self._source.mistake(
                f"no column is named {missing}; found {some_of(self._table.columns) or 'none'}.\n"
                "A samples file needs `item`, and `outcome`, `correct`, or both `reply` and"
                " `target`; --column item=HEADER names one.",
                self._table.first_rows[0].number - has_header,
            )

    def _run_of(self, row: Row, fields: _Fields, model: str, time: datetime | None) -> IncomingRun:
        """Rows are one run if they share a uid; else a model and a `run`; else a model and time."""
        series, uid, label = (fields.pop(name, "") for name in ("series", "run_uid", "run"))
        if self._listed:
            if uid not in self._listed:
                cause = "its run is not in the manifest. Export again."
                raise self._source.mistake(cause, row.number)
            return self._listed[uid]
        if (run := self._runs.get(key := (model, series, uid or label or time))) is None:
            own = self._parsed(row, _OF_A_RUN)
            run = self._runs[key] = self._intake.add_run(
                IncomingRun(
                    model=None,
                    series=self._series_of(model, series, own.get("panel"), exported=bool(uid)),
                    file=self._source.name,
                    row=row.number,
                    uid=uid or None,
                    label="" if uid else "/".join(filter(None, (series, label))),
                    started_at=time,
                    ended_at=own.get("run_ended_at"),
                    status=RunStatus(own.get("run_status") or "complete"),
                    planned=own.get("run_planned") or 0,
                    error=own.get("run_error") or None,
                    stopped_by=Stop(by) if (by := own.get("run_stopped_by")) else None,
                    version=own.get("version") if uid else None,
                    digest=own.get("digest") or None,
                    machine=own.get("machine") or None,
                    cli_version=own.get("cli_version") or None,
                )
            )
        if time and (uid or label):
            run.started_at = min(run.started_at or time, time)
            run.ended_at = max(run.ended_at or time, time)
        return run

    def _series_of(
        self, model: str, label: str, panel: str | None, *, exported: bool
    ) -> IncomingSeries:
        if (model, label) not in self._series:
            is_key = re.fullmatch(r"[0-9a-f]{16}", label)
            named = {"series": label} if label and not is_key else {}
            settings = {"source": "samples file", **named}
            self._series[model, label] = IncomingSeries(
                key=label if is_key else content_hash(settings),
                settings=settings,
                panel_hash=panel or None,
                unplanned=not exported,
            )
        return self._series[model, label]

    def _starts_by_pauses(self) -> dict[tuple[str, datetime | None], datetime]:
        """When each row has a time of its own: the start of its run, by model and time."""

        def read(rows: Iterable[Row]) -> Iterator[_Fields]:
            parsed = (self._parsed(row, frozenset(("model", "item", "time"))) for row in rows)
            return (fields for fields in parsed if fields.get("time"))

        times = sorted({fields["time"] for fields in read(self._table.first_rows)})
        any_close = any(later - earlier <= _LONG_PAUSE for earlier, later in pairwise(times))
        if not any_close or {"run", "run_uid"}.intersection(self._table.columns):
            return {}
        asked: dict[str, dict[datetime, set[str]]] = defaultdict(lambda: defaultdict(set))
        for fields in read(_open(self._source).rows):
            asked[_folded(fields.get("model", ""))][fields["time"]].add(fields.get("item", ""))
        starts: dict[tuple[str, datetime | None], datetime] = {
            (model, time): start for model in asked for time, start in _run_starts(asked[model])
        }
        if (runs := len({(model, start) for (model, _), start in starts.items()})) == len(starts):
            return {}
        self._intake.notices["grouped"] = (
            f"The rows have {len(starts):,} different times, and were grouped into"
            f" {counted(runs, 'run')} by the pauses between them. To choose, add a `run` column."
        )
        return starts

    def _complete(self, fields: _Fields, series: IncomingSeries) -> None:
        """Leaves a row's fields as a stored sample has them. Raises ValueError."""
        if not (item := fields.get("item")):
            raise ValueError("its item is empty. Fill it in, or remove the row.")
        fields["probe"], notices = fields.get("probe") or "all", self._intake.notices
        question, target = fields.pop("question", ""), fields.pop("target", "")
        correct, grader = fields.pop("correct", None), fields.pop("grader", None)
        if "reply" in fields:
            fields["text"] = fields.pop("reply")
        if not (outcome := fields.get("outcome")):
            outcome = correct
            if correct == "wrong" and fields.get("error"):
                notices["failures"] = (
                    "Some rows have an `error` and are marked wrong, so they count against the"
                    " model. If those requests failed, leave their `correct` empty."
                )
        elif {outcome, correct} == {"correct", "wrong"}:
            raise ValueError("`outcome` and `correct` disagree. Correct one of them.")
        if not outcome:
            graded = self._graded(fields, question, target, grader)
            outcome, fields["answer"] = str(graded.outcome), graded.answer
        fields["outcome"] = outcome
        if outcome in _ENDINGS and not fields.get("ending"):
            fields["ending"] = _ENDINGS[outcome]
        if known := question and series.items.get(item):
            if known.question != question and known.question.split() != question.split():
                notices["reworded"] = (
                    f"Item {quoted(item)} has more than one question. If these are different"
                    " questions, give each its own id: samples are paired by it."
                )
        elif question or target:
            self._intake.add_item(series, item, fields["probe"], question, target)

    def _graded(self, fields: _Fields, question: str, target: str, grader: str | None) -> Grade:
        if fields.get("error"):
            return Grade(Outcome.ERROR)
        if not (target and ("text" in fields or "reply" in self._table.columns)):
            raise ValueError(
                "it has no outcome, and no reply and target to grade.\n"
                "Fill in `correct` or `outcome` (`error` for a failed request), or remove the row."
            )
        item = plain_item(fields["item"], fields["probe"], question, target)
        if not grader:
            check_undamaged(target, "the target")
        try:
            check_item(item := replace(item, grader=grader or item.grader))
        except ValueError as error:
            raise ValueError(f"{error}. Correct the target or the grader.") from None
        ending = Ending(fields.get("ending") or ending_of(fields.get("stop_reason")))
        return grade(item, Reply(text=fields.get("text", ""), ending=ending))


def _run_starts(asked: dict[datetime, set[str]]) -> Iterator[tuple[datetime, datetime]]:
    """Each time, with when its run began. `asked` holds one model's items by their time.

    A run ends at a long pause, or at a short one after which the items come round again.
    """
    whole_runs = median(map(len, asked.values())) > len(set().union(*asked.values())) / 2
    times = sorted(asked)
    start, in_run = times[0], set[str]()
    for previous, time in pairwise([start, *times]):
        comes_round = not in_run.isdisjoint(asked[time] - asked[previous])
        if whole_runs or time - previous > (_SHORT_PAUSE if comes_round else _LONG_PAUSE):
            start, in_run = time, set()
        in_run |= asked[time]
        yield time, start
