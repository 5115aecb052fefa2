"""Outcomes by item and by probe, for looking into a series."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from math import log, sqrt
from statistics import fmean, variance

import msgspec
from msgspec import Struct

from nerfconsole.records import IDENTITY, Outcome
from nerfconsole.store.connection import Store
from nerfconsole.store.format import as_json, stamp

_IN_RUNS = "run IN (SELECT value FROM json_each(?))"
_SCORED = "outcome IN ('correct', 'wrong', 'unparsed') AND NOT coalesce(open_ended, 0)"
_COUNTS = f"sum(outcome = 'correct' AND {_SCORED}), sum({_SCORED})"


class Tally(Struct, frozen=True):
    correct: int = 0
    graded: int = 0

    @property
    def accuracy(self) -> float | None:
        return self.correct / self.graded if self.graded else None

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.correct + other.correct, self.graded + other.graded)


def item_tallies(store: Store, runs: Sequence[int]) -> dict[str, Tally]:
    rows = store.rows(
        f"SELECT item, {_COUNTS} FROM samples WHERE {_IN_RUNS} GROUP BY item", as_json(runs)
    )
    return {item: Tally(*counts) for item, *counts in rows}


def probe_tallies(store: Store, runs: Sequence[int]) -> dict[str, dict[int, Tally]]:
    """By probe, then by run id."""
    tallies: dict[str, dict[int, Tally]] = {}
    for probe, run, *counts in store.stream(
        f"SELECT probe, run, {_COUNTS} FROM samples WHERE {_IN_RUNS} GROUP BY run, probe",
        as_json(runs),
    ):
        tallies.setdefault(probe, {})[run] = Tally(*counts)
    return tallies


def outcome_grid(store: Store, runs: Sequence[int]) -> dict[str, dict[int, Outcome]]:
    """By item, then by run id. Where a run asked an item several times, the first counts."""
    grid: dict[str, dict[int, Outcome]] = {}
    for item, run, outcome in store.stream(
        f"SELECT item, run, outcome FROM samples WHERE {_IN_RUNS} ORDER BY run, item, repeat",
        as_json(runs),
    ):
        grid.setdefault(item, {}).setdefault(run, Outcome(outcome))
    return grid


def has_item(store: Store, series: int, item: str) -> bool:
    asked = "SELECT 1 FROM runs JOIN samples ON run = runs.id WHERE series = ? AND item = ? LIMIT 1"
    return bool(store.value(asked, series, item))


def answer_counts(
    store: Store, series: int, before: datetime | None
) -> list[tuple[str, str | None, int]]:
    """How often each item got each wrong answer. Its other graded samples count under None."""
    return store.rows(
        "SELECT item, CASE outcome WHEN 'wrong' THEN answer END, count(*)"
        " FROM runs JOIN samples ON run = runs.id"
        " WHERE series = ? AND coalesce(started_at < ?, 1)"
        " AND outcome IN ('correct', 'wrong', 'unparsed') GROUP BY 1, 2",
        *(series, stamp(before) if before else None),
    )


def accuracy(store: Store, series: int, *, flagged: bool) -> float | None:
    """Over all the series' watch runs, with or without its flagged items."""
    share: float | None = store.value(
        "SELECT avg(outcome = 'correct') FROM runs JOIN samples ON run = runs.id"
        f" WHERE series = ? AND kind = 'watch' AND {_SCORED}"
        " AND (? OR item NOT IN (SELECT item FROM flags WHERE series = ?))",
        *(series, flagged, series),
    )
    return share


def host_tallies(store: Store, runs: Sequence[int]) -> dict[str, tuple[int, Tally]]:
    """Each host's replies, and how they were graded. The busiest host comes first."""
    rows = store.rows(
        f"SELECT host, count(*), {_COUNTS} FROM samples WHERE {_IN_RUNS} AND host IS NOT NULL"
        " AND outcome != 'error' GROUP BY host ORDER BY 2 DESC, 1",
        as_json(runs),
    )
    return {host: (replies, Tally(*counts)) for host, replies, *counts in rows}


def mixed_runs(store: Store, runs: Sequence[int], field: str) -> set[int]:
    """Those in which replies differ in this column of the samples."""
    mixed = (
        f"SELECT run FROM samples WHERE {_IN_RUNS} GROUP BY run HAVING min({field}) != max({field})"
    )
    return {run for (run,) in store.rows(mixed, as_json(runs))}


def follow_up_tallies(store: Store, series: int) -> dict[str, dict[str, Tally]]:
    """By the uid of the run that was followed up, then by item."""
    stored = "SELECT uid, follow_up FROM runs WHERE series = ? AND follow_up IS NOT NULL"
    decode = msgspec.json.Decoder(dict[str, Tally]).decode
    return {uid: decode(tallies) for uid, tallies in store.rows(stored, series)}


def set_follow_up_tallies(store: Store, run: int, tallies: dict[str, Tally]) -> None:
    """For an imported run, whose follow-up was asked elsewhere."""
    store.write("UPDATE runs SET follow_up = ? WHERE id = ?", as_json(tallies), run)


def item_usage(
    store: Store, runs: Sequence[int]
) -> dict[str, tuple[float | None, float, bool, Tally]]:
    """Each item's mean input and output tokens, whether every reply was cut, and its grades."""
    rows = store.rows(
        "SELECT item, avg(input_tokens), avg(coalesce(output_tokens, length(text) / 4, 0)),"
        f" min(outcome = 'truncated'), {_COUNTS} FROM samples LEFT JOIN replies ON sample = id"
        f" WHERE {_IN_RUNS} AND outcome != 'error' GROUP BY item",
        as_json(runs),
    )
    return {
        item: (read, wrote, bool(cut), Tally(*counts)) for item, read, wrote, cut, *counts in rows
    }


def log_token_sd(store: Store, runs: Sequence[int]) -> float | None:
    """How much one item's replies vary in length. None until enough were asked twice."""
    lengths = defaultdict(list)
    for item, tokens in store.rows(
        f"SELECT item, output_tokens FROM samples WHERE {_IN_RUNS}"
        " AND output_tokens > 0 AND probe != ?",
        *(as_json(runs), IDENTITY),
    ):
        lengths[item].append(log(tokens))
    variances = [variance(own) for own in lengths.values() if len(own) > 1]
    return max(sqrt(fmean(variances)), 0.01) if len(variances) >= 5 else None


def only_fails(store: Store, series: int, probe: str) -> bool:
    """Whether a probe's items were always refused or failed, in runs that got other answers."""
    failed = (
        "SELECT min(outcome IN ('error', 'refused')) FROM runs JOIN samples ON run = runs.id"
        " WHERE series = ? AND probe = ? AND accuracy IS NOT NULL"
    )
    return bool(store.value(failed, series, probe))
