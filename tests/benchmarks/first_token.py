"""From a server's first token to the terminal, in the console, while three other models stream.

python -m tests.benchmarks.first_token
"""

import os
import tempfile
import time
from pathlib import Path
from statistics import median

from nerfconsole.config import Home
from tests.benchmarks.processes import NERFCONSOLE, terminal
from tests.servers import Answer, Server

ROUNDS = 20
NAMES = ("a", "b", "c", "timed")


def main():
    sent = {}

    def respond(request):
        if request.body["model"] != "timed":
            return Answer("busy word " * 2000, pace=0.01)
        time.sleep(0.6)  # the others are streaming by now
        sent[request.question] = time.perf_counter()
        return Answer(f"{request.question.upper()} " + "more " * 2000, pace=0.01)

    with Server(respond, record=False) as server, tempfile.TemporaryDirectory() as folder:
        home, delays = Home(Path(folder)), []
        for name in NAMES:
            home.save_model(server.model("llamacpp", name=name, model_id=name))
        with terminal(NERFCONSOLE, home.path) as console:

            def press(keys, words):
                console.written.clear()
                console.press(keys)
                console.wait_for(words)

            console.wait_for("timed")
            press(">", "Prompt")
            press("\x0c", "Models to ask")
            press("\x1b[B " * 3, "✓ timed")
            press("\r", "Prompt")
            time.sleep(1)
            for number in range(ROUNDS):
                press(f"round{number}x\r", f"ROUND{number}X")
                delays.append(1000 * (time.perf_counter() - sent[f"round{number}x"]))
                assert b"busy" in console.written
                if number == ROUNDS - 1:
                    print(f"four streaming: {console.share_of_a_core(3):.0%} of a core")
                press("\x1b", "Stopped")
    print(f"load: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    print(f"first token: median {median(delays):.0f} ms, slowest of {ROUNDS} {max(delays):.0f} ms")


if __name__ == "__main__":
    main()
