"""First paint beside Textual's own, the time to answer a key, idle CPU, and memory over a day.

python -m tests.benchmarks.console_speed [paint] [keys] [day] [reply] [demo]
"""

import asyncio
import compileall
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from statistics import median, quantiles

import nerfconsole
from nerfconsole.config import Home
from nerfconsole.store.connection import Store
from tests.benchmarks.import_speed import load, write_history
from tests.benchmarks.processes import NERFCONSOLE, terminal
from tests.console.driving import console as driven
from tests.console.scenes import NOW, demo_in
from tests.runner.running import fall, right, start, watch
from tests.servers import Server

TURNS, MODELS = 5, 50
PROOFS = [("v", "1 of "), *(("n", f"{n} of ") for n in range(2, 8))]
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("model-0")
Empty().run()
"""


def history(folder, server, models):
    """A year of daily runs for each."""
    folder.mkdir()
    write_history(folder / "history.csv", models=models, days=365, items=20)
    load(folder / "history.csv", folder)
    with Store(Home(folder)) as store:
        for number in range(models):
            store.home.save_model(server.model(name=f"model-{number}"))
    return folder


def first_paint(command, home):
    began = time.perf_counter()
    with terminal(command, home) as screen:
        screen.wait_for("model-0")
        return time.perf_counter() - began


def report(cases):
    """Takes them in turn, so that a busy moment falls on all alike."""
    turns = [[case() for case in cases.values()] for _ in range(TURNS)]
    medians = list(map(median, zip(*turns, strict=True)))
    for name, seconds in zip(cases, medians, strict=True):
        print(f"{name:32} {1000 * seconds:4.0f} ms  {seconds / medians[0]:.2f}x", flush=True)


def paint(home, _server):
    empty = [sys.executable, "-c", EMPTY_APP]
    report(
        {
            "first paint, an empty app": lambda: first_paint(empty, home),
            "first paint, 50 models": lambda: first_paint(NERFCONSOLE, home),
        }
    )


def answer_times(console, presses):
    """From a key to the first output that names what it selected."""
    times = []
    for key, name in presses:
        time.sleep(0.23)  # out of step with the console's polling
        console.written.clear()
        began = time.perf_counter()
        console.press(key)
        console.wait_for(name)
        times.append(1000 * (time.perf_counter() - began))
    return f"median {median(times):.0f} ms, 9 in 10 within {quantiles(times, n=10)[-1]:.0f} ms"


def keys(home, server):
    with Store(Home(home)) as store:
        names = [watch(store, server, 80, name=f"live-{n}", concurrency=4).name for n in range(3)]
    with terminal(NERFCONSOLE, home) as console:
        console.wait_for("usually")
        console.press("sG")  # by name, so that the order is known
        order = sorted(f"model-{n}" for n in range(MODELS))[::-1]
        up, down = [("k", n) for n in order[1:26]], [("j", n) for n in order[:25][::-1]]
        time.sleep(2)
        print(f"idle: {console.share_of_a_core(15):.1%} of a core", flush=True)
        print(f"a key, idle: {answer_times(console, up + down)}", flush=True)
        runs = [start("run", "--times=1000", f"--model={n}", home=Home(home)) for n in names]
        try:
            console.wait_for("left")
            time.sleep(3)
            print(f"three live runs: {console.share_of_a_core(5):.1%} of a core", flush=True)
            print(f"a key, three live runs: {answer_times(console, up + down)}", flush=True)
            assert all(run.poll() is None for run in runs)
        finally:
            for run in runs:
                run.kill()
                run.communicate()


def day(home, _server):
    """An idle console reads the whole board once a minute."""

    async def refresh(demo):
        now = [NOW]
        async with driven(demo, (120, 40), clock=lambda: now[0]) as ui:
            for minute in range(1441):
                now[0] += timedelta(minutes=1)
                await ui.app.reread()
                if minute % 360 == 0:
                    await ui.settles()
                    pages = int(Path("/proc/self/statm").read_text().split()[1])
                    print(f"hour {minute // 60}: {pages * 4096 / 1e6:.0f} MB", flush=True)

    asyncio.run(refresh(demo_in(home / "day")))


def reply(home, server):
    with Store(Home(folder := home / "megabyte")) as store, Server(right) as quick:
        fall(store, quick, wrong="a long reply " * 80_000, size=8)
    with terminal(NERFCONSOLE, folder) as console:
        console.wait_for("usually")
        print(f"opening a reply of a megabyte: {answer_times(console, PROOFS)}")


def demo(home, _server):
    began = time.perf_counter()
    with terminal([*NERFCONSOLE, "demo"], home / "demo") as console:
        for words in ("SIMULATED", " tok ", "sim-live:"):
            console.wait_for(words)
            print(f"demo: '{words.strip()}' after {time.perf_counter() - began:.1f} s", flush=True)


def main():
    parts = {part.__name__: part for part in (paint, keys, day, reply, demo)}
    # As pip does on installing. Textual has its bytecode, even where Python may write none.
    compileall.compile_dir(Path(nerfconsole.__file__).parent, quiet=1)
    slow = Server(lambda request: right(request, delay=1), record=False)
    with slow as server, tempfile.TemporaryDirectory() as folder:
        wanted, home = sys.argv[1:] or list(parts), Path(folder)
        if {"paint", "keys"} & set(wanted):
            home = history(home / "year", server, MODELS)
        for name in wanted:
            parts[name](home, server)


if __name__ == "__main__":
    main()
