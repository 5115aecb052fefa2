"""A small panel that a test server can answer, and ways to run it."""

import asyncio
import os
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

from nerfconsole.panels.freeze import freeze
from nerfconsole.records import Item, Message
from nerfconsole.runner.execute import execute
from nerfconsole.store.panels import name_panel
from tests.servers import Answer


def panel_of(size):
    return freeze(f"sums{size}", map(_item, range(size)))


def _item(number):
    question = (Message("user", f"Repeat {number}"),)
    return Item(
        id=f"q{number}", probe="math", messages=question, grader="number", target=str(number)
    )


def number_in(request):
    return int(request.question.split()[-1])


def right(request, **answer):
    return Answer(f"ANSWER: {number_in(request)}", **answer)


def run(store, model, panel, **options):
    return asyncio.run(execute(store, model, panel, **options))


def watch(store, server, size, provider="openai-compatible", **settings):
    """Adds the server's model to config.toml, with a panel of this size."""
    panel = panel_of(size)
    name_panel(store, panel)
    model = server.model(provider, panel=panel.name, **settings)
    store.home.save_model(model)
    return model


def counts(ended):
    return {str(outcome): count for outcome, count in ended.summary.outcomes.items() if count}


def start(*arguments, home=None, **options):
    """The real command, in a process of its own."""
    return subprocess.Popen(
        [sys.executable, "-m", "nerfconsole", *arguments],
        env=os.environ | ({"NERFCONSOLE_HOME": str(home.path)} if home else {}),
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
    )


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


HOSTILE = (
    "=1+1 <script>alert(1)</script> <img src=//x.invalid> [bold red]x[/] [@click=app.quit]y[/]"
    " ``` \x1b[2J\x1b]0;title\x07 \u202e 漢字🙂 | ![](//x.invalid) @someone"
)


def fall(store, server, wrong="ANSWER: -1", size=20, panel=None, **settings):
    """Five days of right answers and then five of `wrong`, with one item refused throughout."""
    name_panel(store, panel := panel or panel_of(size))
    store.home.save_model(model := server.model(panel=panel.name, **settings))
    for days_ago in reversed(range(10)):
        began = datetime.now(UTC) - timedelta(days=days_ago)

        def respond(request, fallen=days_ago < 5):
            if number_in(request) == 0:
                return Answer("No.", ending="refused")
            return Answer(wrong) if fallen else right(request)

        server.respond = respond
        run(store, model, panel, clock=lambda began=began: began)
    return model
