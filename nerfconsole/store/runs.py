"""Runs, with the summary and verdict stored when each one ends."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from statistics import median

from msgspec.structs import replace

from nerfconsole import __version__
from nerfconsole.records import (
    GRADED,
    IDENTITY,
    Outcome,
    Run,
    RunKind,
    RunStatus,
    Series,
    Stop,
    Summary,
    Verdict,
)
from nerfconsole.store.connection import Store
from nerfconsole.store.format import as_json, stamp

_ANSWERED = (
    "WHERE series = ?1 AND kind = 'watch'"
    " AND EXISTS (SELECT 1 FROM samples WHERE run = runs.id AND outcome != 'error')"
)


def begin_run(
    store: Store,
    series: Series,
    *,
    started_at: datetime,
    planned: int,
    kind: RunKind = RunKind.WATCH,
    label: str | None = None,
    cli_version: str | None = None,
    digest: str | None = None,
    uid: str | None = None,
    version: str | None = __version__,
    imported: bool = False,
    machine: str | None = None,
) -> int:
    """Returns the new run's id."""
    machine = machine or (None if imported else store.home.machine())
    return store.write(
        "INSERT INTO runs (uid, series, model, kind, label, status, imported, started_at, planned,"
        " version, cli_version, digest, machine, number)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,"
        " (SELECT coalesce(max(number), 0) + 1 FROM runs WHERE model = ? AND kind = ?))",
        *(uid or os.urandom(12).hex(), series.id, series.model, kind, label, RunStatus.RUNNING),
        *(imported, stamp(started_at), planned, version, cli_version, digest, machine),
        *(series.model, kind),
    )


def reopen_run(
    store: Store, run: int, *, started_at: datetime, cli_version: str | None, digest: str | None
) -> None:
    store.write(
        "UPDATE runs SET status = 'running', ended_at = NULL, error = NULL, stopped_by = NULL,"
        " summary = NULL, state = NULL, verdict = NULL, started_at = ?, cli_version = ?, digest = ?"
        " WHERE id = ?",
        *(stamp(started_at), cli_version, digest, run),
    )


def set_planned(store: Store, run: int, planned: int) -> None:
    store.write("UPDATE runs SET planned = ? WHERE id = ?", planned, run)


def end_run(
    store: Store,
    run: int,
    status: RunStatus,
    ended_at: datetime,
    error: str | None = None,
    by: Stop | None = None,
) -> None:
    with store.transaction():
        store.write(
            "UPDATE runs SET status = ?, ended_at = ?, error = ?, stopped_by = ? WHERE id = ?",
            *(status, stamp(ended_at), error, by, run),
        )
        refresh_summary(store, run)


def refresh_summary(store: Store, run: int) -> None:
    summary = summarise(store, run)
    store.write(
        "UPDATE runs SET summary = ?, accuracy = ?, cost_usd = ? WHERE id = ?",
        *(as_json(summary), summary.accuracy, summary.cost_usd, run),
    )


def set_run_verdicts(store: Store, verdicts: Iterable[tuple[int, Verdict]]) -> None:
    store.write_many(
        "UPDATE runs SET state = ?, verdict = ? WHERE id = ?",
        ((verdict.state, as_json(verdict), run) for run, verdict in verdicts),
    )


def clear_run_verdict(store: Store, series: int, uid: str) -> None:
    """So that the next judging gives it afresh."""
    clear = "UPDATE runs SET state = NULL, verdict = NULL WHERE series = ? AND uid = ?"
    store.write(clear, series, uid)


def get_run(store: Store, run: int) -> Run:
    return _runs(store, "WHERE id = ?", run)[0]


def series_runs(store: Store, series: int, last: int | None = None) -> list[Run]:
    """A series' watch runs, oldest first: all of them, or the `last` few."""
    newest_first = "WHERE series = ? AND kind = 'watch' ORDER BY started_at DESC, id DESC LIMIT ?"
    return _runs(store, newest_first, series, -1 if last is None else last)[::-1]


def count_ended_runs(store: Store, series: int) -> int:
    # Two counts, so that each reads an index and neither reads the runs themselves.
    count = "SELECT count(*) FROM runs {} WHERE series = ? AND kind = 'watch'"
    running = " AND status IN ('running', 'stopped') AND status = 'running'"
    return int(
        store.value(count.format(""), series)
        - store.value(count.format("INDEXED BY runs_unfinished") + running, series)
    )


def first_answered_run(store: Store, series: int) -> Run | None:
    """The series' first finished run in which the provider answered at all."""
    first = f"{_ANSWERED} AND status IN ('complete', 'partial') ORDER BY started_at LIMIT 1"
    return next(iter(_runs(store, first, series)), None)


def accepted_run(store: Store, series: int) -> Run | None:
    """The last run with an answer, of those up to the series' latest `accept`."""
    accepted = "SELECT max(started_at) FROM accepts JOIN runs ON runs.id = run WHERE series = ?1"
    last = f"{_ANSWERED} AND started_at <= ({accepted}) ORDER BY started_at DESC LIMIT 1"
    return next(iter(_runs(store, last, series)), None)


def model_runs(store: Store, model: str, kind: RunKind = RunKind.WATCH) -> list[Run]:
    """A model's runs of one kind, across all its series, oldest first."""
    return _runs(store, "WHERE model = ? AND kind = ? ORDER BY started_at, id", model, kind)


def unfinished_runs(store: Store, model: str) -> list[Run]:
    """Runs of any kind that are running, dead or stopped, oldest first."""
    return _runs(
        store,
        "INDEXED BY runs_unfinished WHERE model = ? AND status IN ('running', 'stopped')"
        " AND NOT imported ORDER BY id",
        model,
    )


def _runs(store: Store, clauses: str, *values: object) -> list[Run]:
    """A run that has not ended has no stored summary, and gets that of its samples so far."""
    select = """SELECT *, coalesce(summary, '{"outcomes": {}}') AS summary FROM runs """
    return [
        run if run.summary.outcomes else replace(run, summary=summarise(store, run.id))
        for run in store.records(Run, select + clauses, *values)
    ]


def run_starts(store: Store, since: datetime) -> list[datetime]:
    rows = store.rows(
        "SELECT started_at FROM runs WHERE NOT imported AND started_at >= ? AND kind = 'watch'",
        stamp(since),
    )
    return [datetime.fromisoformat(started_at) for (started_at,) in rows]


def summarise(store: Store, run: int) -> Summary:
    """A run's samples, reduced to the figures that lists and sparklines show."""
    rows = store.rows(
        "SELECT outcome, cost_usd, ending, open_ended, output_tokens, input_tokens, latency_ms,"
        " served_model, host, fingerprint, probe FROM samples WHERE run = ?",
        run,
    )
    counts = Counter(row[0] for row in rows)
    costs = [row[1] for row in rows if row[1] is not None]
    open_ended = [row[0] for row in rows if row[3] and row[0] in GRADED]
    answered = [row[4:-1] for row in rows if row[0] != "error" and row[-1] != IDENTITY]
    answered = answered or [(None,) * 6]
    output_tokens, input_tokens, latency, served, host, fingerprint = zip(*answered, strict=True)
    return Summary(
        outcomes={outcome: counts[outcome] for outcome in Outcome},
        output_tokens=_median(output_tokens),
        input_tokens=_median(input_tokens),
        latency_ms=_median(latency),
        cost_usd=sum(costs) if costs else None,
        served_model=_commonest(served),
        host=_commonest(host),
        fingerprint=_commonest(fingerprint),
        mixed_hosts=len(set(host) - {None}) > 1,
        cached=sum(row[2] == "cached" for row in rows) if counts["error"] else 0,
        open_ended=(open_ended.count("correct"), len(open_ended)),
    )


def set_summaries(store: Store, runs: Iterable[Run]) -> None:
    store.write_many(
        "UPDATE runs SET summary = ? WHERE id = ?", ((as_json(run.summary), run.id) for run in runs)
    )


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(median(known)) if known else None


def _commonest(values: Iterable[str | None]) -> str | None:
    counts = Counter(filter(None, values))
    return max(sorted(counts), key=counts.__getitem__) if counts else None


def run_ids(store: Store, series: int) -> list[int]:
    """The series' runs of every kind."""
    return [run for (run,) in store.rows("SELECT id FROM runs WHERE series = ?", series)]


def every_run(store: Store, series: int) -> Iterator[Run]:
    """A series' runs of all kinds, oldest first. Each is read only when it is reached."""
    ids = store.rows("SELECT id FROM runs WHERE series = ? ORDER BY started_at, id", series)
    return (get_run(store, run) for (run,) in ids)


def latest_run_ids(store: Store, series: int, count: int) -> list[int]:
    """Of the runs of any kind that hold samples."""
    latest = (
        "SELECT id FROM runs WHERE series = ? AND EXISTS"
        " (SELECT 1 FROM samples WHERE run = runs.id) ORDER BY started_at DESC, id DESC LIMIT ?"
    )
    return [run for (run,) in store.rows(latest, series, count)]
