"""Times import against a bare csv and sqlite3 load, and export and import of each format.

    python -m tests.benchmarks.import_speed                # 300,000 samples: 10 models, a year
    python -m tests.benchmarks.import_speed --scale 10     # and ten times the history
    python -m tests.benchmarks.import_speed --formats --scale 10   # one model, out and in again

Each step runs in a process of its own, and is timed in CPU seconds once its imports are done.
"""

import argparse
import csv
import multiprocessing
import re
import sqlite3
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import scipy.special  # noqa: F401 (loaded on first use, which is no part of a step)

from nerfconsole.config import Home
from nerfconsole.exchange.export import export
from nerfconsole.exchange.pipeline import import_path
from nerfconsole.records import RunStatus
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import begin_run, end_run, series_runs
from nerfconsole.store.samples import add_samples, run_samples
from nerfconsole.store.series import watched_series
from nerfconsole.verdicts.judge import judge_series

HEADER = ["model", "time", "item", "probe", "correct", "output_tokens", "latency_ms"]
REPLY = "First I work through the question step by step, and then I check it.\n" * 3 + "ANSWER: "


def write_history(path, models, days, items, replies=False):
    random = np.random.default_rng(1)
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(HEADER + ["reply"] * replies)
        for model in range(models):
            skill, length = random.beta(2.2, 1.5, items), random.normal(6.4, 0.9, items)
            for day in range(days):
                when = (datetime(2016, 1, 1, 9, tzinfo=UTC) + timedelta(days=day)).isoformat()
                right = (random.random(items) < skill).astype(int).tolist()
                tokens = np.exp(length + random.normal(0, 0.5, items)).astype(int) + 1
                latency = (400 + tokens * random.uniform(12, 18, items)).round(1).tolist()
                writer.writerows(
                    [f"model-{model}", when, f"item-{i}", f"probe-{i % 6}", right[i], n, latency[i]]
                    + [f"{REPLY}{n}"] * replies
                    for i, n in enumerate(tokens.tolist())
                )


def bare_load(path, database):
    with path.open(newline="", encoding="utf-8") as stream:
        rows = csv.reader(stream)
        header = next(rows)
        db = sqlite3.connect(database)
        with db:
            db.execute(f"CREATE TABLE samples ({', '.join(header)})")
            db.executemany(f"INSERT INTO samples VALUES ({', '.join('?' * len(header))})", rows)
        db.close()


def load(path, home):
    with Store(Home(home)) as store:
        import_path(store, path)


def judge_new_run(home):
    with Store(Home(home)) as store:
        [series] = watched_series(store, "model-0")
        [last] = series_runs(store, series.id, last=1)
        samples, when = list(run_samples(store, last.id)), last.started_at + timedelta(days=1)
        run = begin_run(store, series, started_at=when, planned=len(samples))
        add_samples(store, run, samples)
        end_run(store, run, RunStatus.COMPLETE, when)
        judge_series(store, series.id)


def write(home, path):
    with Store(Home(home)) as store:
        export(store, store.home.config(), "model-0", path)


def _timed(step, *arguments):
    before = time.process_time()
    step(*arguments)
    peak = re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return time.process_time() - before, int(peak[1]) / 1000


def measure(step, *arguments):
    """CPU seconds, and peak megabytes."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_timed, (step, *arguments))


def fresh_home(path):
    Store(Home(path)).close()
    return path


def against_bare_load(folder, scale):
    path = folder / "history.csv"
    write_history(path, models=10, days=375 * scale, items=80)
    turns = []
    for turn in range(3):  # in turn, so that a busy spell falls on both alike
        home = fresh_home(folder / f"home-{turn}")
        turns.append((measure(bare_load, path, folder / f"{turn}.db"), measure(load, path, home)))
    (bare, _), (seconds, peak) = map(min, zip(*turns, strict=True))
    again, _ = measure(load, path, home)
    judging, _ = measure(judge_new_run, home)
    print(f"  csv + sqlite3      {bare:7.2f} s")
    print(
        f"  import             {seconds:7.2f} s  {peak:4.0f} MB  {seconds / bare:.1f}x (at most 12)"
    )
    print(f"  import again       {again:7.2f} s")
    shares = f"{judging / seconds:.1%} of the import, {10 * judging / seconds:.0%} of one model's"
    print(f"  judge a new run    {judging:7.2f} s  {shares} (under 10%)")
    return {"import": seconds}


def each_format(folder, scale):
    path, home = folder / "history.csv", fresh_home(folder / "home")
    write_history(path, models=1, days=375 * scale, items=800, replies=True)
    measure(load, path, home)
    path.unlink()
    times = {}
    for suffix in ("html", "csv", "jsonl", "zip"):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            path, other = Path(scratch, f"export.{suffix}"), fresh_home(Path(scratch, "home"))
            steps = [("export", write, home, path), ("import", load, path, other)]
            for name, *step in steps[: 1 if suffix == "html" else 2]:
                seconds, peak = measure(*step)
                times[f"{name} .{suffix}"] = seconds
                print(f"  {name} .{suffix:<11}{seconds:7.2f} s  {peak:4.0f} MB", flush=True)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=int, default=1, help="also run at this many times the size")
    parser.add_argument("--formats", action="store_true", help="export and import each format")
    options = parser.parse_args()
    results = []
    for scale in sorted({1, options.scale}):
        print(f"{300_000 * scale:,} samples", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            case = each_format if options.formats else against_bare_load
            results.append(case(Path(folder), scale))
    if len(results) == 2:
        for name, seconds in results[0].items():
            print(
                f"{name}: {results[1][name] / seconds:.1f}x the time at {options.scale}x the size"
            )


if __name__ == "__main__":
    main()
