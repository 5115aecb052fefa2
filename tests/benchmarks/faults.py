"""10,000 samples through a faulty path with random kills; then eight runs beside a console.

python -m tests.benchmarks.faults
"""

import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from nerfconsole.config import Home
from nerfconsole.store.connection import Store
from tests.benchmarks.processes import NERFCONSOLE, terminal
from tests.runner.running import right, start, watch
from tests.servers import Answer, Server

SAMPLES, CONCURRENCY = 10_000, 64


def through_faults(store):
    luck, sent = random.Random(0), Counter()

    def respond(request):
        kind = luck.choices(["429", "500", "cut", "whole"], [20, 5, 5, 70])[0]
        sent[kind] += 1
        if kind in ("429", "500"):
            return Answer("Try again.", status=int(kind))
        return right(request, cut=kind == "cut")

    kills = 0
    with Server(respond, record=False) as server:
        watch(store, server, SAMPLES, concurrency=CONCURRENCY)
        while True:
            with start("run", home=store.home) as process:
                try:
                    message = process.communicate(timeout=luck.uniform(0.3, 3))[1]
                    break
                except subprocess.TimeoutExpired:
                    process.kill()
                    kills += 1
    assert process.returncode == 0, message
    outcomes = dict(store.rows("SELECT outcome, count(*) FROM samples GROUP BY outcome"))
    items = store.value("SELECT count(DISTINCT item) FROM samples")
    print(f"the server sent {dict(sent)}; {kills} kills")
    print(f"lost {SAMPLES - items}, stored twice {sum(outcomes.values()) - items}, {outcomes}")
    print(
        f"whole replies in flight at a kill, and asked again: {sent['whole'] - outcomes['correct']}"
    )


def beside_a_console(store):
    with Server(right, record=False) as server:
        names = [watch(store, server, 250, name=f"model-{n}", concurrency=8).name for n in range(8)]
        with terminal(NERFCONSOLE, store.home.path) as console:
            console.wait_for("model-7")
            runs = [start("run", "--times=5", f"--model={name}", home=store.home) for name in names]
            said = "".join(run.communicate()[1] for run in runs)
            console.wait_for("stable")
            said += console.written.decode(errors="replace")
            alive = console.process.poll() is None
    print(
        f"8 runs beside a console: {store.value('SELECT count(*) FROM samples'):,} samples of"
        f" 10,000, {sum(bool(run.returncode) for run in runs)} failed processes,"
        f" {said.count('locked')} locked-database errors, console alive: {alive}"
    )


if __name__ == "__main__":
    for case in (through_faults, beside_a_console):
        with tempfile.TemporaryDirectory() as folder, Store(Home(Path(folder))) as store:
            case(store)
