"""Time and memory of `panel add --sample` on a large request log, beside json.loads alone."""

import argparse
import json
import sys
import tempfile
from itertools import count
from pathlib import Path

from tests.benchmarks.processes import NERFCONSOLE, used
from tests.panels.test_logged import anthropic, chat

BARE = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"


def write_log(path, megabytes, padding):
    with path.open("w") as stream:
        for order in count():
            request, response = (chat, anthropic)[order % 2](order)
            request["messages"].insert(0, {"role": "user", "content": "word " * (padding // 5)})
            stream.write(json.dumps({"request": request, "response": response}) + "\n")
            if order % 100 == 0 and stream.tell() > megabytes * 1e6:
                return order + 1
    return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--sample", type=int, default=100)
    options = parser.parse_args()
    for padding in (3_000, 100_000):
        with tempfile.TemporaryDirectory() as home:
            log = Path(home, "log.jsonl")
            rows = write_log(log, options.megabytes, padding)
            bare = used([sys.executable, "-c", BARE, log], home)
            ours = used([*NERFCONSOLE, "panel", "add", log, "--sample", options.sample], home)
            print(
                f"{rows:,} rows: bare {bare.cpu:.1f} s; {ours.cpu:.1f} s, {ours.megabytes:.0f} MB"
            )
