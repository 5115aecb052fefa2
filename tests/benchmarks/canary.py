"""Whether `canary` stays quiet over a restart of llama.cpp, and calls a change of quantisation.

python -m tests.benchmarks.canary LLAMA_SERVER FIRST.gguf OTHER.gguf...
"""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from nerfconsole.config import Home
from tests.runner.running import start, wait_for
from tests.servers import closed_port_url

TRIALS = 3


@contextmanager
def serving(program, weights, url):
    def is_ready():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health").is_success

    command = [program, "-m", weights, "--alias", "m", "-t", "1", "-c", "2048", "-np", "4"]
    command += ["--host", "127.0.0.1", "--port", str(urlsplit(url).port), "--cache-ram", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(is_ready)
            yield
        finally:
            server.terminate()


def verdicts(program, first, second):
    """Of the three runs that follow a baseline of three and a restart."""
    url = closed_port_url()
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        start("add", "llamacpp/m", "--base-url", url, "--panel", "canary", home=home).communicate()
        for weights in (first, second):
            with serving(program, weights, url):
                printed = start("run", "--times=3", "--output=json", home=home).communicate()
    runs = json.loads(printed[0])
    return f"{', '.join(run['verdict'] for run in runs)}: {runs[-1]['sentence']}"


def main(program, first, *others):
    for second in (first, *others):
        for _ in range(TRIALS):
            print(Path(second).name, verdicts(program, first, second), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
