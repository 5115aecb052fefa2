"""The speed of `logs`, and its false findings on real conversations whose dates are shuffled.

python -m tests.benchmarks.agent_logs [--megabytes 1000] [--shuffles 400]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from nerfconsole.agent_logs.findings import summarise
from tests.agent_logs.writing import REAL, claude_reply, claude_row, real_conversations, real_events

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


def timed(*command, home):
    """CPU seconds, and peak megabytes."""
    environment = os.environ | {"NERFCONSOLE_HOME": str(home)}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, *command], env=environment, **quiet)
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
        said = {finding.kind for finding in summarise(real_events(conversations, seed)).findings}
        kinds.update(said)
        # A shuffle within each model leaves the dates of each model, and every conversation, whole.
        any_false += bool(said - {"model", "smaller_model", "client"})
    print(f"Shuffled: {any_false / shuffles:.1%} of {shuffles} have a false finding; {dict(kinds)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--shuffles", type=int, default=400)
    options = parser.parse_args()
    if options.megabytes:
        speed(options.megabytes)
    if options.shuffles and REAL.exists():
        false_findings(options.shuffles)
    elif options.shuffles:
        print("Skipped the shuffles: set NERFCONSOLE_TEST_AGENT_REPLIES to a file of real counts.")
