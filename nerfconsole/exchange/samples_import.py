"""Reads a samples file: ours, or anyone's with the same columns."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from nerfconsole.exchange import sample_columns as sample_columns
from nerfconsole.exchange.incoming import Chunk, Intake, ReadOptions, folded, plain_item
from nerfconsole.exchange.sample_columns import COUNTS, MEASURES, ColumnParsers
from nerfconsole.exchange.table_grades import outcomes
from nerfconsole.exchange.table_runs import RUN_COLUMNS, TableRuns, any_close, run_starts
from nerfconsole.records import SAMPLE_FIELDS, Ending, Progress, ToolCall, Turn
from nerfconsole.store.format import stamp
from nerfconsole.tables.source import Batch, Source, quoted, some_of
from nerfconsole.tables.tables import read_batches
from nerfconsole.text import counted

_NO_PROBE = "all"

_TEXTS = (
    "question",
    "target",
    "reply",
    *(name for name, kind in SAMPLE_FIELDS.items() if kind == str | None),
)
_NESTED = {
    "features": sample_columns.json_of(dict[str, float | None], '{"style:words": 12}'),
    "logprobs": sample_columns.json_of(dict[str, float | None], '{"Yes": -0.1}'),
    "tool_calls": sample_columns.json_of(list[ToolCall], '[{"name": "f", "arguments": "{}"}]'),
    "turns": sample_columns.json_of(list[Turn], '[{"reply": {"text": "Done."}}]'),
    "ending": sample_columns.keyword(
        {str(ending): str(ending) for ending in Ending}, ", ".join(Ending)
    ),
}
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
_KNOWN = {"item", "probe", "outcome", "correct", "grader", "sample_time"}.union(
    RUN_COLUMNS, COUNTS, MEASURES, _TEXTS, _NESTED, *_ALIASES.values()
)


def read_table(
    source: Source, options: ReadOptions, intake: Intake, progress: Progress
) -> Iterator[Chunk]:
    table = _Table(source, options, intake)
    for batch in _batches(source):
        yield table.chunk(batch)
        progress(batch.position, source.size, "bytes read")
    table.runs.finish()


def _batches(source: Source) -> Iterator[Batch]:
    for batch in read_batches(source, _KNOWN):
        columns = batch.columns
        if "date" in columns and _holds_clock_times(columns.get("time")):
            both = zip(columns["date"], columns["time"], strict=True)
            columns["time"] = [
                f"{str(day).removesuffix(' 00:00:00')} {clock or ''}" for day, clock in both
            ]
        for column, aliases in _ALIASES.items():
            if column not in columns and (alias := next((a for a in aliases if a in columns), "")):
                columns[column] = columns[alias]
        yield batch


def _holds_clock_times(times: Sequence[object] | None) -> bool:
    return times is not None and ":" in str(times[0]).strip()[:3]


class _Table:
    def __init__(self, source: Source, options: ReadOptions, intake: Intake) -> None:
        self._source, self._intake = source, intake
        self._parsers = ColumnParsers(source, options, lambda: _batches(source))
        self.runs = TableRuns(source, self._parsers, intake)
        self._starts: dict[tuple[str, datetime | None], datetime] | None = None

    def chunk(self, batch: Batch) -> Chunk:
        self._check_columns(batch)
        if unread := [name for name in batch.columns if name not in _KNOWN]:
            self._intake.notices["unread"] = f"Columns that are not read: {some_of(unread)}."
        ours = "run_uid" in batch.columns
        name, text = _spelling(ours, spreadsheet=batch.separator is not None)
        times = self._parsers.read(batch, "time", self._parsers.time)
        if self._starts is None:
            self._starts = self._group_times(batch, times)
        starts = times
        if self._starts:
            models = map(folded, self._parsers.read(batch, "model", name))
            starts = [self._starts.get(key, key[1]) for key in zip(models, times, strict=True)]
        runs = self.runs.of(batch, starts, name, text)
        columns = self._columns(batch, name, text)
        columns["probe"] = self._parsers.read(
            batch, "probe", (lambda value: name(value) or _NO_PROBE) if ours else _probe
        )
        if "" in columns["item"]:
            row = batch.rows[columns["item"].index("")]
            raise self._source.mistake("its item is empty. Fill it in, or remove the row.", row)
        if "sample_time" in batch.columns:
            columns["time"] = list(
                map(_stamp, self._parsers.read(batch, "sample_time", self._parsers.time))
            )
        elif "run" in batch.columns or self._starts:
            columns["time"] = list(map(_stamp, times))
        outcomes(self._source, batch, self._parsers, columns)
        self._keep_questions(runs, columns)
        if "outcome" not in batch.columns and "error" in columns:
            self._notice_failures(columns)
        if "reply" in columns:
            columns["text"] = columns.pop("reply")
        return Chunk(runs, batch.rows, columns)

    def _group_times(
        self, first: Batch, times: list[datetime | None]
    ) -> dict[tuple[str, datetime | None], datetime]:
        """When each row has a time of its own: the start of its run, by model and time."""
        if first.columns.keys() & {"run", "run_uid"} or not any_close(times):
            return {}
        asked: dict[str, dict[datetime, set[str]]] = defaultdict(lambda: defaultdict(set))
        read = self._parsers.read
        for batch in _batches(self._source):
            models, items = (read(batch, name, sample_columns.name) for name in ("model", "item"))
            for model, item, time in zip(
                models, items, read(batch, "time", self._parsers.time), strict=True
            ):
                if time:
                    asked[folded(model)][time].add(item)
        starts: dict[tuple[str, datetime | None], datetime] = {
            (model, time): start
            for model in asked
            for time, start in run_starts(asked[model]).items()
        }
        runs = len({(model, start) for (model, _), start in starts.items()})
        if runs == len(starts):
            return {}
        self._intake.notices["grouped"] = (
            f"The rows have {len(starts):,} different times, and were grouped into"
            f" {counted(runs, 'run')} by the pauses between them. To choose, add a `run` column."
        )
        return starts

    def _check_columns(self, batch: Batch) -> None:
        names = batch.columns.keys()
        gradable = names & {"outcome", "correct", "error"} or {"reply", "target"} <= names
        if "item" in names and gradable:
            return
        missing = "`outcome` or `correct`" if "item" in names else "`item`"
        seen = some_of(names) or "none"
        has_header = batch.separator or self._source.suffix == ".xlsx"
        header = batch.rows[0] - 1 if has_header else batch.rows[0]
        raise self._source.mistake(
            f"no column is named {missing}; found {seen}.\nA samples file needs `item`, and"
            " `outcome`, `correct`, or both `reply` and `target`; --column item=HEADER names one.",
            header,
        )

    def _columns(
        self, batch: Batch, name: Callable[[Any], str], text: Callable[[Any], str | None]
    ) -> dict[str, Any]:
        parsers: dict[str, Callable[[Any], Any]] = {
            **dict.fromkeys(COUNTS, self._parsers.count),
            **dict.fromkeys(_TEXTS, text),
            **_NESTED,
        }
        filled = {
            c for c, column in batch.columns.items() if not _is_empty(column, batch.separator)
        }
        return {
            "item": self._parsers.read(batch, "item", name),
            **{
                c: self._parsers.read(batch, c, parse)
                for c, parse in parsers.items()
                if c in filled
            },
            **{c: self._parsers.measures(batch, c) for c in MEASURES if c in filled},
        }

    def _notice_failures(self, columns: dict[str, Any]) -> None:
        pairs = zip(columns["outcome"], columns["error"], strict=True)
        if any(outcome == "wrong" and error for outcome, error in pairs):
            self._intake.notices["failures"] = (
                "Some rows have an `error` and are marked wrong, so they count against the model."
                " If those requests failed, leave their `correct` empty."
            )

    def _keep_questions(self, runs: Sequence[int], columns: dict[str, Any]) -> None:
        if not columns.keys() & {"question", "target"}:
            return
        questions, targets = (columns.pop(c, [None] * len(runs)) for c in ("question", "target"))
        series = (self._intake.runs[run].series for run in runs)
        rows = zip(series, columns["item"], columns["probe"], questions, targets, strict=True)
        for own, item, probe, question, target in dict.fromkeys(rows):
            if (known := own.items.get(item)) is None and (question or target):
                self._intake.add_item(own, plain_item(item, probe, question or "", target or ""))
            elif known and question and known.question.split() != question.split():
                self._intake.notices["reworded"] = (
                    f"Item {quoted(item)} has more than one question. If these are different"
                    " questions, give each its own id: samples are paired by it."
                )


def _is_empty(column: Sequence[Any], separator: str | None) -> bool:
    return not any(column) if separator else column.count(None) == len(column)


def _spelling(
    ours: bool, *, spreadsheet: bool
) -> tuple[Callable[[Any], str], Callable[[Any], str | None]]:
    """How names and texts are read. Our own files are taken as they are."""
    if not spreadsheet:
        return (_our_name if ours else sample_columns.name), sample_columns.text
    if ours:
        return _our_spreadsheet_name, sample_columns.spreadsheet_text
    return sample_columns.name, lambda value: value or None


def _our_name(value: object) -> str:
    return value if isinstance(value, str) else sample_columns.name(value)


@lru_cache(maxsize=20_000)
def _our_spreadsheet_name(value: str | None) -> str:
    return sample_columns.spreadsheet_text(value) or ""


@lru_cache(maxsize=1_000, typed=True)
def _probe(value: object) -> str:
    return folded(sample_columns.name(value)) or _NO_PROBE


@lru_cache(maxsize=1_000)
def _stamp(time: datetime | None) -> str | None:
    return stamp(time) if time else None
