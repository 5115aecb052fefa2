import json
import os
import shutil
import time as clock
from datetime import UTC, datetime, time

import pytest
from msgspec.structs import replace

from nerfconsole.config import Home
from nerfconsole.schedule.control import install, propose
from nerfconsole.schedule.timetable import missed_runs, next_run, plan_file, read_plan
from nerfconsole.store.alerts import add_failed_run
from nerfconsole.store.runs import begin_run
from nerfconsole.store.series import ensure_series


def march(day, hour, minute=0):
    return datetime(2026, 3, day, hour, minute, tzinfo=UTC)


@pytest.fixture
def plan(home):
    """Daily at 09:00 in central Europe, where clocks go forward on 29 March 2026."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        clock.tzset()
        yield replace(propose(home, [time(9)], "cron"), installed_at=march(20, 12))
    clock.tzset()


def test_the_next_run_follows_the_local_clock(plan):
    assert next_run(plan, march(28, 7, 59)) == march(28, 8)
    assert next_run(plan, march(28, 8)) == march(29, 7)


def test_a_day_with_no_run_is_missed(store, plan):
    series = ensure_series(store, "m", "k", panel=None, settings={}, created_at=march(1, 0))
    begin_run(store, series, started_at=march(21, 8, 1), planned=1)
    begin_run(store, series, started_at=march(22, 9), planned=1, imported=True)
    begin_run(store, series, started_at=march(24, 2), planned=1)  # the 23rd's, on waking
    add_failed_run(store, "m", march(24, 8, 1), "no key")
    assert missed_runs(store, plan, march(25, 8, 10)) == [march(22, 8)]
    assert missed_runs(store, plan, march(25, 9)) == [march(22, 8), march(25, 8)]


def test_only_the_last_week_counts(store, plan):
    assert missed_runs(store, plan, march(20, 13)) == []
    assert len(missed_runs(store, plan, march(31, 12))) == 7


def test_a_copied_folder_does_not_own_the_schedule(home, plan, tmp_path):
    install(home, plan)
    assert read_plan(home) == plan
    assert read_plan(Home(shutil.copytree(home.path, tmp_path / "copy"))) is None


def test_each_of_several_times_is_due_and_can_be_missed(store, plan):
    twice = replace(plan, also_at=(time(21),))
    series = ensure_series(store, "m", "k", panel=None, settings={}, created_at=march(1, 0))
    begin_run(store, series, started_at=march(21, 8, 1), planned=1)
    assert [next_run(twice, march(21, hour)) for hour in (9, 21)] == [march(21, 20), march(22, 8)]
    assert missed_runs(store, twice, march(22, 7)) == [march(20, 20), march(21, 20)]
    assert len(missed_runs(store, twice, march(31, 12))) == 14


def test_a_record_of_release_0_1_still_reads(home, plan):
    install(home, plan)
    record = json.loads(plan_file(home).read_text())
    del record["also_at"]
    plan_file(home).write_text(json.dumps(record))
    assert read_plan(home).times == (time(9),)
