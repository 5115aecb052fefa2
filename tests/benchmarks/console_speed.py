"""Start-up and first paint beside Textual's own, and the console's CPU and memory over time.

python -m tests.benchmarks.console_speed [--soak SECONDS]
"""

import argparse
import compileall
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import nerfconsole
from nerfconsole.config import Home
from nerfconsole.store.connection import Store
from tests.benchmarks.import_speed import load, write_history
from tests.benchmarks.processes import NERFCONSOLE, terminal, used
from tests.runner.running import right, start, watch
from tests.servers import Server

TURNS = 15
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("model-9")
Empty().run()
"""


def history(folder, server, days):
    folder.mkdir()
    write_history(folder / "history.csv", models=10, days=days, items=80)
    load(folder / "history.csv", folder)
    with Store(Home(folder)) as store:
        for number in range(10):
            store.home.save_model(server.model(name=f"model-{number}"))
    return folder


def first_paint(command, home):
    began = time.perf_counter()
    with terminal(command, home) as screen:
        screen.wait_for("model-9")
        return time.perf_counter() - began


def report(cases):
    """Takes them in turn, so that a busy moment falls on all alike."""
    turns = [[case() for case in cases.values()] for _ in range(TURNS)]
    medians = list(map(median, zip(*turns, strict=True)))
    for name, seconds in zip(cases, medians, strict=True):
        print(f"{name:32} {1000 * seconds:4.0f} ms  {seconds / medians[0]:.2f}x", flush=True)


def soak(home, server, seconds):
    with Store(Home(home)) as store:
        names = [watch(store, server, 80, name=f"live-{n}", concurrency=4).name for n in range(5)]
    with terminal(NERFCONSOLE, home) as console:
        console.wait_for("usually")
        time.sleep(3)
        print(f"idle: {console.share_of_a_core(60):.1%} of a core", flush=True)
        console.press("j" * 10)
        runs = [start("run", "--times=1000", f"--model={n}", home=Home(home)) for n in names]
        try:
            for _ in range(6):
                share = console.share_of_a_core(seconds / 6)
                print(
                    f"five live runs: {share:.1%} of a core, {console.megabytes:.0f} MB", flush=True
                )
            assert all(run.poll() is None for run in runs)
        finally:
            for run in runs:
                run.kill()
                run.communicate()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soak", type=int, default=600)
    seconds = parser.parse_args().soak
    # As pip does on installing. Textual has its bytecode, even where Python may write none.
    compileall.compile_dir(Path(nerfconsole.__file__).parent, quiet=1)
    slow = Server(lambda request: right(request, delay=1), record=False)
    with slow as server, tempfile.TemporaryDirectory() as folder:
        year, decade = (history(Path(folder, str(days)), server, days) for days in (375, 3750))
        report(
            {
                "first paint, an empty app": lambda: first_paint(
                    [sys.executable, "-c", EMPTY_APP], year
                ),
                "first paint, a year": lambda: first_paint(NERFCONSOLE, year),
                "first paint, ten years": lambda: first_paint(NERFCONSOLE, decade),
            }
        )
        commands = {
            "import textual.app": [sys.executable, "-c", "import textual.app"],
            "--help": [*NERFCONSOLE, "--help"],
            "status": [*NERFCONSOLE, "status"],
        }
        report(
            {name: lambda c=command: used(c, year).seconds for name, command in commands.items()}
        )
        if seconds:
            soak(year, server, seconds)


if __name__ == "__main__":
    main()
