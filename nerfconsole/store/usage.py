"""What runs have used, for the caps: their samples, and the attempts that left no sample."""

from datetime import datetime

from msgspec import Struct

from nerfconsole.records import PULSE, RESERVE, SURVEY
from nerfconsole.store.connection import Store
from nerfconsole.store.format import stamp

_TOKENS = "total(input_tokens) + total(output_tokens)"


class Usage(Struct, frozen=True):
    samples: int
    tokens: float
    cost_usd: float


def usage_where(store: Store, condition: str, *values: object) -> Usage:
    """Of the runs that meet an SQL condition."""
    runs = f"FROM runs WHERE {condition}"
    [(samples, tokens, usd)] = store.rows(
        f"SELECT count(*), {_TOKENS}, total(cost_usd) FROM samples WHERE run IN (SELECT id {runs})",
        *values,
    )
    [extra] = store.rows(f"SELECT total(extra_tokens), total(extra_usd) {runs}", *values)
    return Usage(samples, tokens + extra[0], usd + extra[1])


def run_usage(store: Store, run: int) -> Usage:
    return usage_where(store, "id = ?", run)


def add_extra_usage(store: Store, run: int, tokens: float, usd: float) -> None:
    """Usage that no sample shows: failed attempts, and estimates for replies without counts."""
    update = "UPDATE runs SET extra_tokens = extra_tokens + ?, extra_usd = extra_usd + ?"
    store.write(f"{update} WHERE id = ?", round(tokens), usd, run)


def spent_since(store: Store, since: datetime, but_run: int | None = None) -> float:
    """Dollars known to have been spent from this store. Imported runs were paid elsewhere."""
    spent = (
        "SELECT total(extra_usd) + total(CASE WHEN status = 'running'"
        " THEN (SELECT total(cost_usd) FROM samples WHERE run = runs.id) ELSE cost_usd END)"
        " FROM runs WHERE NOT imported AND started_at >= ? AND id IS NOT ?"
    )
    return float(store.value(spent, stamp(since), but_run))


def unpriced_tokens_since(store: Store, model: str, since: datetime, but_run: int) -> float:
    """The tokens of a model's runs that counted nothing against the dollar caps."""
    unpriced = "model = ? AND NOT imported AND started_at >= ? AND id != ? AND cost_usd IS NULL"
    return usage_where(store, f"{unpriced} AND NOT extra_usd", model, stamp(since), but_run).tokens


def count_live_runs(store: Store, since: datetime) -> int:
    live = (
        "SELECT count(*) FROM runs INDEXED BY runs_unfinished"
        " WHERE status IN ('running', 'stopped') AND status = 'running' AND started_at >= ?"
    )
    return int(store.value(live, stamp(since)))


def scheduled_usage(store: Store, model: str, since: datetime) -> Usage:
    """Of the runs that a budget pays for."""
    paid = "model = ? AND NOT imported AND started_at >= ? AND label IN (?, ?, ?)"
    return usage_where(store, paid, model, stamp(since), SURVEY, PULSE, RESERVE)
