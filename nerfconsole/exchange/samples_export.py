"""A model's samples, one row each, as .csv or .jsonl."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import IO, Any

import msgspec
from msgspec.structs import replace

from nerfconsole.exchange.contents import Contents
from nerfconsole.panels.library import corrected_items
from nerfconsole.privacy import Scrub
from nerfconsole.records import SAMPLE_FIELDS, Item, Message, Panel, Run, Series
from nerfconsole.store.connection import Store
from nerfconsole.store.format import as_json, stamp
from nerfconsole.store.panels import series_panel
from nerfconsole.store.runs import model_runs
from nerfconsole.store.samples import REPLY_COLUMNS, SAMPLE_COLUMNS, sample_rows
from nerfconsole.store.series import watched_series
from nerfconsole.tables.delimited import neutralised
from nerfconsole.text import printable

# Scripts may rely on this order. A new field of a sample follows these.
_FIRST_COLUMNS = (
    "model", "run", "time", "item", "repeat", "probe", "outcome", "correct", "output_tokens",
    "latency_ms", "question", "target", "answer", "reply", "reasoning", "tool_calls",
    "logprobs", "features", "ending", "stop_reason", "input_tokens", "cached_tokens",
    "reasoning_tokens", "first_token_ms", "cost_usd", "served_model", "host", "fingerprint",
    "request_id", "sample_time", "attempts", "error", "raw", "series", "panel", "run_uid",
    "run_status", "run_planned", "run_ended_at", "run_error", "version", "cli_version", "digest",
    "open_ended", "turns", "machine", "run_stopped_by",
)  # fmt: skip
# Errors and raw responses are among these because servers quote prompts and replies in them.
_QUOTING = dict.fromkeys(
    ("answer", "reply", "reasoning", "tool_calls", "logprobs", "raw", "error", "turns")
)
# Features that are named after an option or a first token, or against which a guess could be tried.
_TELLING_FEATURES = ("pick:", "logprob:", "wording:", "tool:")
_JSON_COLUMNS = ("tool_calls", "logprobs", "features", "turns")
_RENAMED = {"time": "sample_time", "text": "reply"}
COLUMNS = tuple(dict.fromkeys([*_FIRST_COLUMNS, *(_RENAMED.get(n, n) for n in SAMPLE_FIELDS)]))
_LONG_QUESTION = 10_000  # characters; a bundle holds a longer one in its panel alone
_CORRECT = {"correct": 1, "wrong": 0, "unparsed": 0}
# JSON may carry these as they are, but they split lines or steer terminals.
_UNRULY = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def write_samples(contents: Contents, stream: IO[str], *, as_csv: bool = False) -> int:
    """Every sample of the model's ended runs; returns how many. Open `stream` with newline="".

    Metadata is always scrubbed. A bundle's prompts and replies are too, and its rows lack the
    longest questions.
    """
    runs = ended_runs(contents.store, contents.model)
    series = watched_series(contents.store, contents.model)
    writers = {own.id: _SeriesRows(contents, own) for own in series}
    total = sum(run.summary.samples for run in runs)

    def rows() -> Iterator[dict[str, Any]]:
        done = 0
        for run in runs:
            yield from writers[run.series].of(run)
            done += run.summary.samples
            if contents.progress:
                contents.progress(done, total, "samples")

    (_write_csv if as_csv else _write_jsonl)(stream, rows())
    return total


def ended_runs(store: Store, model: str) -> list[Run]:
    return [run for run in model_runs(store, model) if run.has_ended]


def shows_all_text(panel: Panel | None, text: bool) -> bool:
    """Whether words that belong to no one item, such as a run's error, may be shown."""
    return text and not (panel and any(item.withheld for item in panel.items))


def scrubbed_item(item: Item, scrub: Scrub) -> Item:
    def message(said: Message) -> Message:
        calls = tuple(replace(call, arguments=scrub(call.arguments)) for call in said.tool_calls)
        return replace(said, content=scrub(said.content), tool_calls=calls)

    return replace(
        item,
        messages=tuple(map(message, item.messages)),
        tools=tuple(replace(tool, description=scrub(tool.description)) for tool in item.tools),
        target=scrub(item.target),
        alternatives=tuple(map(scrub, item.alternatives)),
        choices=tuple(map(scrub, item.choices)),
        solution=item.solution and scrub(item.solution),
    )


class _SeriesRows:
    def __init__(self, contents: Contents, series: Series) -> None:
        store, text, scrub, exact = (
            contents.store,
            contents.text,
            contents.scrub,
            not contents.bundle,
        )
        panel = series_panel(store, series)
        self._store, self._series, self._text, self._scrub = store, series, text, scrub
        self._exact = exact
        self._scrub_label = lru_cache(maxsize=256)(scrub)
        self._items: dict[str, Item] = corrected_items(store, panel) if panel else {}
        self._private = panel is None or panel.private
        self._scrubbed = ("error", "raw") if exact else tuple(_QUOTING)
        if self._private and not exact:
            self._items = {key: scrubbed_item(item, scrub) for key, item in self._items.items()}
        self._shows_all = shows_all_text(panel, text)
        self._stored = SAMPLE_COLUMNS + REPLY_COLUMNS if text else SAMPLE_COLUMNS

    def of(self, run: Run) -> Iterator[dict[str, Any]]:
        shared: dict[str, Any] = dict.fromkeys(COLUMNS) | self._run_fields(run)
        names = [_RENAMED.get(name, name) for name in self._stored]
        for values in sample_rows(self._store, run.id, self._stored):
            row = shared.copy()
            row.update(zip(names, values, strict=True))
            row["correct"] = None if row["open_ended"] else _CORRECT.get(row["outcome"])
            self._show_or_hide_text(row, self._items.get(row["item"]))
            for name in ("served_model", "host", "fingerprint"):
                row[name] = row[name] and self._scrub_label(row[name])
            for name in self._scrubbed:
                row[name] = row[name] and self._scrub(row[name])
            yield row

    def _show_or_hide_text(self, row: dict[str, Any], item: Item | None) -> None:
        withheld = item is not None and item.withheld
        if self._text and not withheld:
            if item:
                repeats = self._exact or len(item.question) <= _LONG_QUESTION
                row["question"], row["target"] = item.question if repeats else None, item.target
            return
        row.update(_QUOTING)
        if row["features"] and (withheld or self._private):
            features = msgspec.json.decode(row["features"]).items()
            kept = {name: n for name, n in features if not name.startswith(_TELLING_FEATURES)}
            row["features"] = as_json(kept or None)

    def _run_fields(self, run: Run) -> dict[str, Any]:
        return {
            "model": self._scrub(run.model),
            "run": run.number,
            "time": stamp(run.started_at),
            "series": self._series.key,
            "panel": self._series.panel,
            "run_uid": run.uid,
            "run_status": str(run.status),
            "run_planned": run.planned,
            "run_ended_at": run.ended_at and stamp(run.ended_at),
            "run_error": self._scrub(run.error) if run.error and self._shows_all else None,
            "run_stopped_by": run.stopped_by,
            "version": run.version,
            "cli_version": run.cli_version and self._scrub(run.cli_version),
            "digest": run.digest,
            "machine": run.machine,
        }


def _write_jsonl(stream: IO[str], rows: Iterable[dict[str, Any]]) -> None:
    encode = msgspec.json.Encoder().encode
    for row in rows:
        for name in _JSON_COLUMNS:
            row[name] = row[name] and msgspec.Raw(row[name])
        line = encode(row).decode()
        if not line.isascii() or "\x7f" in line:
            line = _UNRULY.sub(lambda match: f"\\u{ord(match[0]):04x}", line)
        stream.write(line + "\n")


def _write_csv(stream: IO[str], rows: Iterable[dict[str, Any]]) -> None:
    writer = csv.writer(stream)
    writer.writerow(COLUMNS)
    writer.writerows(
        [
            value if type(value) is not str else (_short_cell if len(value) < 200 else _cell)(value)
            for value in row.values()
        ]
        for row in rows
    )


def _cell(text: str) -> str:
    return neutralised(printable(text))


_short_cell = lru_cache(maxsize=4096)(_cell)
