"""A row for each model: its verdict, both sparklines, and what it is doing."""

from functools import partial

from textual.content import Content

from nerfconsole.console.board import RUNS_SHOWN
from nerfconsole.console.content import (
    BAD,
    LIVE,
    MUTED,
    STATE_STYLES,
    WARN,
    bar,
    line,
    plain,
    verdict_label,
)
from nerfconsole.console.measures import ACCURACY, TOKENS, Measure, sparkline, spell_change
from nerfconsole.console.model_row import ModelRow
from nerfconsole.console.widgets.table import Column, Table
from nerfconsole.text import dollars

_VALUE, _CHANGE, _VERDICT = 4, 5, 10
_ROOMY = 120  # columns from which the model's id and cost are shown too
_NARROW = 70  # and below which the changes are left out


class ModelTable(Table[ModelRow]):
    def key(self, row: ModelRow) -> str:
        return row.name

    def columns(self, width: int) -> list[Column[ModelRow]]:
        gap = 2 if width > 90 else 1
        longest = max((line(row.name).cell_length for row in self.rows), default=0)
        verdicts = max((_verdict(row).cell_length for row in self.rows), default=0)
        last_width = 16 if width >= _ROOMY else 9
        before: list[Column[ModelRow]] = [
            Column("MODEL", min(max(longest, 5), width // 5), _name, gap=gap),
            Column("VERDICT", max(verdicts, _VERDICT), _verdict, gap=gap),
        ]
        after = [Column("LAST RUN", last_width, partial(_last_run, last_width), gap=0)]
        if width >= _ROOMY:
            routes = max((_route(row).cell_length for row in self.rows), default=0)
            before.insert(1, Column("PROVIDER/ID", min(max(routes, 11), width // 6), _route))
            after.insert(0, Column("COST", 7, _cost, right=True))
        room = (width - sum(column.width + column.gap for column in (*before, *after))) // 2 - gap
        figures = 1 + _VALUE + (1 + _CHANGE if width >= _NARROW else 0)
        most_runs = max((len(row.runs) for row in self.rows), default=0)
        spark = max(min(room - figures, RUNS_SHOWN, max(most_runs + 4, 12)), 3)
        middle = [
            Column(
                title, spark + figures, partial(_measure, measure, spark, spark + figures), gap=gap
            )
            for measure, title in (
                (ACCURACY, _title("ACCURACY", spark)),
                (TOKENS, _title("OUTPUT TOKENS" if spark >= 13 else "TOKENS", spark)),
            )
        ]
        return [*before, *middle, *after]


def _title(name: str, spark_width: int) -> str:
    """The figure beside a sparkline is the last run's, and the heading says so if it has room."""
    return f"{name:{spark_width}} LAST" if len(name) <= spark_width else name


def _name(row: ModelRow) -> Content:
    return line(row.name, "bold")


def _verdict(row: ModelRow) -> Content:
    return verdict_label(row.verdict) + plain(" ⚑" if row.verdict.findings else "", WARN)


def _route(row: ModelRow) -> Content:
    model = row.model
    return line(f"{model.provider}/{model.model_id}" if model else "imported", MUTED)


def _cost(row: ModelRow) -> Content:
    cost = row.runs[-1].summary.cost_usd if row.runs else None
    return plain(dollars(cost) if cost else "–", MUTED)


def _measure(measure: Measure, spark_width: int, width: int, row: ModelRow) -> Content:
    runs, verdict = row.runs, row.verdict
    runs = [run for run in runs if run.summary.samples]
    if not runs:
        return plain("")
    spark = sparkline(measure, runs, verdict, spark_width).truncate(spark_width, pad=True)
    latest = runs[-1]
    value = measure.spell(measure.value(latest)).rjust(_VALUE + 1)
    cell = spark + plain(value, "" if latest.ended_at else LIVE)
    if effect := measure.effect(verdict):
        change = spell_change(effect.change, effect.unit).rjust(_CHANGE + 1)
        cell += plain(change, STATE_STYLES[verdict.state] if effect.alarmed else MUTED)
    return cell.truncate(width)


def _last_run(width: int, row: ModelRow) -> Content:
    if progress := row.progress:
        fraction = progress.done / max(progress.planned, 1)
        count = f"{progress.done}/{progress.planned}" if progress.planned < 100 else ""
        count = (count or f"{fraction:.0%}").rjust(5)
        return bar(fraction, width - len(count) - 1) + plain(f" {count}", LIVE)
    if row.waiting:
        return plain("starting…", LIVE)
    if row.problem:
        return plain("✕ stopped", BAD)
    if row.stale:
        return plain(row.age.replace(" ago", " stale") if width > 9 else "stale", WARN)
    return plain(row.age.replace(" min ago", " m ago") if width <= 9 else row.age, MUTED)
