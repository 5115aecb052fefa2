"""Whether `canary` stays quiet over a restart of llama.cpp, and calls a change of quantisation.

python -m tests.benchmarks.canary LLAMA_SERVER FIRST.gguf SECOND.gguf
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


def main(program, first, second):
    url = closed_port_url()
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        start("add", "llamacpp/m", "--base-url", url, "--panel", "canary", home=home).communicate()
        for weights, times in ((first, 5), (first, 5), (second, 4)):
            print(f"A new server, with {Path(weights).name}")
            with serving(program, weights, url):
                printed = start("run", f"--times={times}", "--output=json", home=home).communicate()
            for run in json.loads(printed[0]):
                print(f"{run['run']:3} {run['accuracy']:4.0%} {run['verdict']}", flush=True)
        print(run["sentence"])


if __name__ == "__main__":
    main(*sys.argv[1:])
