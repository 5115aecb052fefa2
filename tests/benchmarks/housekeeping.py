"""Times `backup`, `rename` and `forget` at 300,000 samples and at ten times that.

    python -m tests.benchmarks.housekeeping

Two models hold half of the samples each, with replies. Their runs alternate, as daily runs do.
"""

import os
import shutil
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from nerfconsole.config import Home
from nerfconsole.exchange.backup import back_up
from nerfconsole.records import Model, RunStatus
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import begin_run, end_run
from nerfconsole.store.series import ensure_series
from nerfconsole.watch.housekeeping import forget_history, rename_model
from tests.benchmarks.import_speed import REPLY, measure

ITEMS = 80
BEGAN = datetime(2016, 1, 1, tzinfo=UTC)
ADD_SAMPLES = (
    "WITH RECURSIVE items(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM items WHERE n < ?)"
    " INSERT INTO samples (run, item, repeat, probe, outcome, output_tokens, latency_ms)"
    " SELECT ?, 'item-' || n, 0, 'math', 'correct', 600 + n, 9000.5 FROM items"
)


def fill(home, samples):
    with Store(home, durable=False) as store, store.transaction():
        both = []
        for name in ("a", "b"):
            home.save_model(Model(name=name, provider="simulated", model_id="steady"))
            both.append(ensure_series(store, name, "k", panel=None, settings={}, created_at=BEGAN))
        for number in range(samples // ITEMS):
            when = BEGAN + timedelta(hours=number)
            run = begin_run(store, both[number % 2], started_at=when, planned=ITEMS)
            store.write(ADD_SAMPLES, ITEMS, run)
            end_run(store, run, RunStatus.COMPLETE, when)
        store.write("INSERT INTO replies (sample, text) SELECT id, ? FROM samples", REPLY)


def plain_copy(home):
    with home.store_file.open("rb") as source, (home.path / "plain.db").open("wb") as copy:
        shutil.copyfileobj(source, copy)
        os.fsync(copy.fileno())


def backup(home):
    with Store(home) as store:
        back_up(store, home.path / "backup.db")


def rename(home):
    with Store(home) as store:
        rename_model(store, "a", "c")


def forget(home):
    with Store(home) as store:
        forget_history(store, "c")


def with_wall_time(step, home):
    before = time.perf_counter()
    step(home)
    (home.path / "seconds").write_text(str(time.perf_counter() - before))


def main():
    for samples in (300_000, 3_000_000):
        with tempfile.TemporaryDirectory() as folder:
            fill(home := Home(Path(folder)), samples)
            print(f"{samples:,} samples, {home.store_file.stat().st_size / 1e6:,.0f} MB")
            for step in (plain_copy, backup, rename, forget):
                cpu, peak = measure(with_wall_time, step, home)
                wall = float((home.path / "seconds").read_text())
                print(f"  {step.__name__:<11}{cpu:6.2f} s CPU {wall:6.2f} s {peak:4.0f} MB")
            print(f"  {home.store_file.stat().st_size / 1e6:,.0f} MB are left", flush=True)


if __name__ == "__main__":
    main()
