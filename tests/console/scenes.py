"""Every screen of the console, reached by keys from the demo at one fixed moment."""

from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime
from functools import partialmethod
from unittest.mock import Mock, patch

from nerfconsole.config import Home
from nerfconsole.console.widgets.chart import Chart
from nerfconsole.providers.simulated import Simulator
from nerfconsole.watch.demo import prepare_demo
from tests.console.driving import console

NOW = datetime(2026, 12, 20, 12, tzinfo=UTC)

# Each step is the keys to press, and the words that then appear.
_DETAILS = ("enter", "change began")
_ITEMS = ("4", "present runs begin")
SCENES = {
    "main": [("", "degraded")],
    "new-model": [("G", "baseline now")],
    "charts": [_DETAILS],
    "probes": [_DETAILS, ("2", "Scores out of 100")],
    "runs": [_DETAILS, ("3", "VERDICT THEN")],
    "items": [_DETAILS, _ITEMS],
    "replies": [_DETAILS, _ITEMS, ("enter", "Baseline: run")],
    "evidence": [_DETAILS, ("5", "Against the baseline")],
    "finding": [("j j j", "exactly 516")],
    "spike": [("j j j enter", "sim-capped"), ("6", "at exactly 516")],
    "proof": [("j j j enter", "sim-capped"), ("5", "prove it"), ("enter", "516 reasoning")],
    "tail": [("j j enter", "sim-patchy"), ("6", "under ½")],
    "lengths": [("j j enter", "sim-patchy"), _ITEMS, ("v", "under half")],
    "compare-with": [("c", "Its own baseline")],
    "compare": [("c", "Its own baseline"), ("enter", "overall")],
    "ranking": [("c", "Rank all"), ("down enter", "OUTPUT TOKENS")],
    "sides": [("c", "Rank all"), ("pagedown enter", "A: reference")],
    "checks-cost": [("G i", "Nothing has been sent")],
    "checks": [("G i", "Nothing has been sent"), ("enter", "Next:")],
    "logs": [("l", "Cache misses")],
    "scores": [("S", "graded samples")],
    "export": [("e", "Prompts and replies")],
    "accept": [("A", "You can undo this")],
    "forget": [("X", "type its name")],
    "calibrate": [("C", "enter calibrate")],
    "probe": [("p", "type to filter")],
    "edit": [("E", "Each run")],
    "help": [("question_mark", "A sparkline has")],
    "palette": [("colon", "Run this model now")],
    "welcome": [("", "Is it still the model")],
    "add": [("a", "type to filter"), ("o p e n a i enter", "it goes in the keyring")],
}
_EMPTY = ("welcome", "add")


def demo_in(folder):
    return prepare_demo(Home(folder), NOW)


@asynccontextmanager
async def scene(name, demo, size, theme="nerf-dark"):
    home, is_demo = (Home.find(), False) if name in _EMPTY else (demo, True)
    async with console(home, size, demo=is_demo, clock=lambda: NOW) as driven:
        driven.app.theme = theme
        with _without_chance():
            for keys, words in [("", ""), *SCENES[name]]:
                await driven.press(*keys.split(), until=words)
                await driven.waits(lambda: all(map(_is_drawn, driven.app.screen.query(Chart))))
        yield driven


@contextmanager
def _without_chance():
    with (
        patch("nerfconsole.diagnosis.checkup._nonce", lambda: "0000abcd"),
        patch("nerfconsole.diagnosis.checkup.datetime", Mock(now=lambda _: NOW)),
        patch.object(Simulator, "__init__", partialmethod(Simulator.__init__, seed="scene")),
    ):
        yield


def _is_drawn(chart):
    return chart._drawing is None or chart._plot is not None
