"""The speed of `logs` and `statusline`, and false findings on shuffled real conversations.

python -m tests.benchmarks.agent_logs [--megabytes 1000] [--shuffles 400]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

from nerfconsole.agent_logs.findings import summarise
from nerfconsole.agent_logs.simulated import write_demo_logs
from nerfconsole.config import Home
from tests.agent_logs.writing import (
    REAL,
    claude_reply,
    claude_row,
    real_conversations,
    real_events,
    with_steady_limits,
)
from tests.console.scenes import demo_in
from tests.real_programs.user import CAPTURES

BARE = """
import sys, pathlib, msgspec
decode = msgspec.json.Decoder().decode
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in path.open("rb"):
        decode(line)
"""
SOURCE = 'def add(a, b):\n    return "é" + a + b\n'


def write_logs(folder, megabytes):
    """Conversations of 150 replies. As in real logs, most of the bytes are the results of tools."""
    day = written = 0
    while written < megabytes * 1e6:
        rows = []
        for turn in range(150):
            text = SOURCE * (10 + 37 * turn % 400)
            result = {"content": [{"type": "tool_result", "content": text}]}
            rows += claude_reply(day / 20, turn)
            rows.append(claude_row(day / 20, turn, message=result, toolUseResult={"stdout": text}))
        text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        written += (folder / f"{day}.jsonl").write_text(text, encoding="utf-8")
        day += 1


def timed(*command, home, stdin=None):
    """CPU seconds, and peak megabytes."""
    environment = os.environ | {"NERFCONSOLE_HOME": str(home)}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, *command], env=environment, stdin=stdin, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def speed(megabytes):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "logs")
        folder.mkdir()
        write_logs(folder, megabytes)
        for turn in range(3):
            home = Path(scratch, str(turn))
            bare, _ = timed("-c", BARE, folder, home=home)
            (first, peak), (second, _) = (
                timed("-m", "nerfconsole", "logs", folder, home=home) for _ in range(2)
            )
            print(
                f"bare {bare:.2f} s; logs {first:.2f} s, {first / bare:.2f}x, {peak:.0f} MB;"
                f" again {second:.2f} s, {second / first:.1%}"
            )


def false_findings(shuffles):
    conversations, kinds, any_false = real_conversations(), Counter(), 0
    real = summarise(real_events(conversations)).findings
    print("As they were:", *(finding.text for finding in real), sep="\n  ")
    for seed in range(200_000, 200_000 + shuffles):
        limited = with_steady_limits(real_events(conversations, seed), seed)
        said = {finding.kind for finding in summarise(*limited).findings}
        kinds.update(said)
        # A shuffle within each model leaves the dates of each model, and every conversation, whole.
        any_false += bool(said - {"model", "smaller_model", "client"})
    print(f"Shuffled: {any_false / shuffles:.1%} of {shuffles} have a false finding; {dict(kinds)}")
    halved = (with_steady_limits(real_events(conversations, n), n, 0.5) for n in range(20))
    found = sum(any(f.kind == "quota" for f in summarise(*own).findings) for own in halved)
    print(f"A quota that is halved is found in {found} of 20.")


def status_line():
    """With Claude Code's input, beside a store whose models and agents are in trouble."""
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_DATA_HOME"):
            os.environ[name] = scratch
        os.environ.pop("NERFCONSOLE_HOME", None)  # finding the usual folder takes time too
        shutil.copytree(demo_in(Path(scratch, "demo")).path, Home.find().path)
        write_demo_logs(Path(scratch), datetime.now(UTC))
        timed("-m", "nerfconsole", "logs", "--watch", home="")
        for how, home in (("found", ""), ("in NERFCONSOLE_HOME", Home.find().path)):
            seconds = {"--version": [], "statusline": []}
            for command in [*seconds] * 30:
                with (CAPTURES / "logs/status-line.json").open() as stdin:
                    seconds[command].append(
                        timed("-m", "nerfconsole", command, home=home, stdin=stdin)[0]
                    )
            bare, ours = (1000 * median(own) for own in seconds.values())
            print(f"Folder {how}: --version {bare:.0f} ms; statusline {ours / bare:.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--shuffles", type=int, default=400)
    options = parser.parse_args()
    if options.megabytes:
        speed(options.megabytes)
    status_line()
    if options.shuffles and REAL.exists():
        false_findings(options.shuffles)
    elif options.shuffles:
        print("Skipped the shuffles: set NERFCONSOLE_TEST_AGENT_REPLIES to a file of real counts.")
