"""A year on the default budget through the real commands, with a change in every other month.

python -m tests.benchmarks.budget_year [--seed 200000] [--quiet]

It needs faketime, and starts itself again under it. The model is a server on loopback.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from click.testing import CliRunner

from nerfconsole.cli.main import cli
from nerfconsole.config import Home
from nerfconsole.records import ALARMS
from nerfconsole.store.connection import Store
from nerfconsole.watch.budgets import spent_of_budget
from tests.servers import Server
from tests.watch.test_budgets import Host

BEGAN = datetime.now(UTC)
CLOCK = "FAKETIME_TIMESTAMP_FILE"
CHANGES = {50: (0.38, 0.86), 110: (0.74, 0.93), 170: (1, 0.58), 230: (1, 0.75), 290: (0.38, 0.86)}
LASTS = 15  # days


def command(*words):
    result = CliRunner().invoke(cli, [*words, "--output", "json"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def year(seed, changes):
    with Server() as server, Store(Home.find(), durable=False) as store:
        host, spent, seen = Host(store, server, seed), Counter(), None
        for day in range(365):
            today = datetime(2027, 1, 1, 9, tzinfo=UTC) + timedelta(days=day)
            Path(os.environ[CLOCK]).write_text(f"+{(today - BEGAN).total_seconds():.0f}")
            began = max((start for start in changes if start <= day < start + LASTS), default=None)
            host.tokens, host.skill = changes.get(began, (1, 1))
            command("run", "--scheduled")
            spent[today.month] = spent_of_budget(store, host.model, today)
            [status] = command("status")
            if (
                now := (
                    status["verdict"] in ALARMS and status["verdict"],
                    status["provisional"],
                    began,
                )
            ) != seen:
                print(
                    day,
                    f"tokens ×{host.tokens}, skill ×{host.skill}:",
                    status["verdict"],
                    status["provisional"],
                    flush=True,
                )
                seen = now
        print("dollars a month:", *(f"{usd:.2f}" for usd in spent.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=200_000)
    parser.add_argument("--quiet", action="store_true", help="Nothing changes.")
    options = parser.parse_args()
    if CLOCK in os.environ:
        return year(options.seed, {} if options.quiet else CHANGES)
    with tempfile.TemporaryDirectory() as folder:
        (clock := Path(folder, "clock")).write_text("+0")
        variables = {
            CLOCK: str(clock),
            "NERFCONSOLE_HOME": f"{folder}/home",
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
