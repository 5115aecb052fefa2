import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from nerfconsole.records import Ending, Outcome, Reply, RunKind, RunStatus, Sample, ToolCall
from nerfconsole.store.connection import Store, StoreError
from nerfconsole.store.format import FORMAT_VERSION
from nerfconsole.store.runs import begin_run, count_ended_runs, end_run, get_run
from nerfconsole.store.samples import add_samples, run_samples
from nerfconsole.store.series import ensure_series, get_series, record_rule
from nerfconsole.store.usage import spent_since
from tests.store.test_released import contents

NOW = datetime(2026, 3, 10, 12, tzinfo=UTC)


@pytest.fixture
def series(store):
    return ensure_series(store, "m'); --", "key", panel=None, settings={}, created_at=NOW)


@pytest.fixture
def run(store, series):
    return begin_run(store, series, started_at=NOW, planned=8)


def sample(item, outcome=Outcome.CORRECT, **reply):
    return Sample(item=item, probe="p", outcome=outcome, reply=Reply(**reply))


def test_every_field_of_a_sample_comes_back(store, run):
    full = Sample(
        item="a",
        probe="p",
        outcome=Outcome.TRUNCATED,
        repeat=2,
        answer="7",
        features={"style:words": 3.5},
        time=NOW,
        attempts=3,
        error="e",
        reply=Reply(
            ending=Ending.TRUNCATED,
            text="漢\x00\x1b",
            reasoning="r",
            tool_calls=(ToolCall("f", "{"),),
            stop_reason="length",
            input_tokens=1,
            cached_tokens=2,
            output_tokens=3,
            reasoning_tokens=4,
            first_token_ms=5.5,
            latency_ms=6.5,
            served_model="s",
            host="h",
            fingerprint="f",
            request_id="i",
            logprobs={"a": -0.5},
            cost_usd=0.25,
            raw="{}",
        ),
    )
    add_samples(store, run, [full, sample("b")])
    assert list(run_samples(store, run)) == [full, sample("b")]


def test_only_graded_outcomes_count_towards_accuracy(store, run):
    samples = [sample(kind, kind, output_tokens=place) for place, kind in enumerate(Outcome)]
    add_samples(store, run, samples)
    summary = get_run(store, run).summary
    assert summary.accuracy == 1 / 3
    assert summary.outcomes == dict.fromkeys(Outcome, 1)
    assert summary.output_tokens == 2.5
    assert summary.cost_usd is None


def test_a_reply_cannot_be_changed_or_stored_twice(store, run):
    add_samples(store, run, [sample("a", text="first")])
    with pytest.raises(sqlite3.IntegrityError, match="never changed"):
        store.write("UPDATE replies SET text = 'second'")
    with pytest.raises(sqlite3.IntegrityError):
        add_samples(store, run, [sample("b"), sample("a", text="second")])
    assert list(run_samples(store, run)) == [sample("a", text="first")]


def test_spending_counts_live_runs_and_not_imported_or_older_ones(store, series, run):
    ended = begin_run(store, series, started_at=NOW, planned=1, kind=RunKind.PROBE)
    imported = begin_run(store, series, started_at=NOW, planned=1, imported=True)
    older = begin_run(store, series, started_at=NOW - timedelta(days=1), planned=1)
    for one, dollars in ((run, 1), (ended, 2), (imported, 4), (older, 8)):
        add_samples(store, one, [sample("a", cost_usd=dollars)])
        if one != run:
            end_run(store, one, RunStatus.COMPLETE, NOW)
    assert spent_since(store, NOW) == 3
    assert count_ended_runs(store, series.id) == 2


def test_the_first_rule_stays(store, series):
    record_rule(store, series.id, {"version": 1})
    record_rule(store, series.id, {"version": 2})
    assert get_series(store, series.id).rule == {"version": 1}


def test_a_new_store_is_migrated_once_however_many_open_it(home):
    def open_store(_):
        with Store(home) as store:
            return store.value("PRAGMA user_version"), store.value("PRAGMA journal_mode")

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(open_store, range(8))) == {(FORMAT_VERSION, "wal")}


def make_newer(home):
    with Store(home) as store:
        store.write(f"PRAGMA user_version = {FORMAT_VERSION + 1}")


def make_foreign(home):
    with closing(sqlite3.connect(home.folder() / "nerfconsole.db")) as db:
        db.execute("CREATE TABLE recipes (name)")


def make_garbage(home):
    (home.folder() / "nerfconsole.db").write_bytes(b"not a database" * 500)


def make_cut(home):
    Store(home).close()
    home.store_file.write_bytes(home.store_file.read_bytes()[:5000])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (make_newer, "newer nerfconsole"),
        (make_foreign, "another program's database"),
        (make_garbage, "Restore a backup"),
        (make_cut, "Restore a backup"),
    ],
)
def test_a_store_we_cannot_read_is_refused_and_left_alone(home, spoil, cause):
    spoil(home)
    before = home.store_file.read_bytes()
    with pytest.raises(StoreError, match=cause):
        Store(home)
    assert home.store_file.read_bytes() == before


def test_the_docs_name_every_table_and_public_column(store):
    page = (Path(__file__).parents[2] / "docs" / "store.md").read_text(encoding="utf-8")
    rows = [line.split("|") for line in page.partition("## Tables")[2].splitlines() if "| " in line]
    for table, (columns, _) in contents(store.home.store_file).items():
        [described] = [row[3] for row in rows if f"`{table}`" in row[1]]
        if described.strip() != "private":
            assert [name for name in columns if f"`{name}`" not in described] == [], table
