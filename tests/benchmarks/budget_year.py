"""A year on the default budget through the real commands, with a change every ten weeks.

python -m tests.benchmarks.budget_year [--years 4] [--first-seed 200000] [--in-proportion]

It needs faketime, and starts itself again under it. The model is a server on loopback.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import numpy as np
from click.testing import CliRunner

from nerfconsole.cli.main import cli
from nerfconsole.config import Home
from nerfconsole.records import ALARMS
from nerfconsole.store.connection import Store
from nerfconsole.verdicts.power import lowered
from nerfconsole.watch.budgets import spent_of_budget
from tests.servers import Server
from tests.verdicts.cases import NEVER
from tests.watch.test_budgets import Host

BEGAN = datetime.now(UTC)
CLOCK = "FAKETIME_TIMESTAMP_FILE"
CHANGES = {  # what tokens are multiplied by, and the drop in accuracy
    "low effort": (0.38, 0.083),
    "−15 points": (1, 0.15),
    "medium effort": (0.74, 0.042),
    "−25 points": (1, 0.25),
}
STARTS, LASTS = range(21, 365, 70), 20  # days


def command(*words):
    result = CliRunner().invoke(cli, [*words, "--output", "json"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def year(seed, in_proportion):
    """The days from each change to a standing alarm, the false alarms, and the dearest month."""
    kinds = dict(zip(STARTS, islice(cycle(CHANGES), seed % len(CHANGES), None), strict=False))
    called, false, spent, was_alarm = dict.fromkeys(STARTS, NEVER), 0, Counter(), False
    with Server() as server, Store(Home.find(), durable=False) as store:
        host = Host(store, server, seed)
        usual = np.array(host.chances[:78])
        for day in range(365):
            today = datetime(2027, 1, 1, 9, tzinfo=UTC) + timedelta(days=day)
            Path(os.environ[CLOCK]).write_text(f"{(today - BEGAN).total_seconds():+.0f}")
            began = next((start for start in STARTS if start <= day < start + LASTS), None)
            host.tokens, drop = CHANGES.get(kinds.get(began), (1, 0))
            share = 1 - drop / usual.mean()
            host.chances = usual * share if in_proportion else lowered(usual, drop)
            command("run", "--scheduled")
            spent[today.month] = spent_of_budget(store, host.model, today)
            [status] = command("status")
            is_alarm = status["verdict"] in ALARMS
            if began and is_alarm and not status["provisional"]:
                called[began] = min(called[began], day + 1 - began)
            false += is_alarm and not was_alarm and not began
            was_alarm = is_alarm
    return [(kinds[start], called[start]) for start in STARTS], false, max(spent.values())


def years(seeds, in_proportion):
    delays = defaultdict(list)
    for seed in seeds:
        os.environ["NERFCONSOLE_HOME"] = f"{os.environ[CLOCK]}-{seed}"
        changes, false, dearest = year(seed, in_proportion)
        print(f"{changes}; {false} false alarms; dearest month ${dearest:.2f}", flush=True)
        for kind, days in changes:
            delays[kind].append(days)
    for kind, own in delays.items():
        print(f"| {kind} | median {median(own):g} days of {sorted(own)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=4)
    parser.add_argument("--first-seed", type=int, default=200_000)
    parser.add_argument("--in-proportion", action="store_true", help="Not on the logit scale.")
    options = parser.parse_args()
    if CLOCK in os.environ:
        return years(
            range(options.first_seed, options.first_seed + options.years), options.in_proportion
        )
    with tempfile.TemporaryDirectory() as folder:
        (clock := Path(folder, "clock")).write_text("+0")
        variables = {
            CLOCK: str(clock),
            "FAKETIME_NO_CACHE": "1",
            "DONT_FAKE_MONOTONIC": "1",
        }
        again = [
            "faketime",
            "-f",
            "+0",
            "env",
            "-u",
            "FAKETIME",
            sys.executable,
            "-m",
            __spec__.name,
            *sys.argv[1:],
        ]
        return subprocess.run(again, env=os.environ | variables, check=True)


if __name__ == "__main__":
    main()
