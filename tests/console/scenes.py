"""Every screen of the console, reached by keys from the demo at one fixed moment."""

from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime
from functools import partialmethod
from unittest.mock import Mock, patch

from nerfconsole.config import Home
from nerfconsole.providers.simulated import Simulator
from nerfconsole.watch.demo import prepare_demo
from tests.console.driving import console

NOW = datetime(2026, 12, 20, 12, tzinfo=UTC)

# Each step is the keys to press, and the words that then appear.
_DETAILS = ("enter", "read a run")
_ITEMS = ("4", "present runs begin")
_CAPPED = ("j j j", "exactly 516")
_ASKED = "How should I begin to debug?"
SCENES = {
    "main": [("", "Less accurate")],
    "proof": [("v", "Before: run")],
    "new-model": [("G", "baseline now")],
    "charts": [_DETAILS, ("left left left", "its items")],
    "probes": [_DETAILS, ("2", "only ⚑ marks")],
    "runs": [_DETAILS, ("3", "VERDICT THEN")],
    "items": [_DETAILS, _ITEMS],
    "evidence": [_DETAILS, ("5", "Against the baseline")],
    "finding": [_CAPPED],
    "spike": [_CAPPED, _DETAILS, ("6", "at exactly 516")],
    "finding-proof": [_CAPPED, ("v", "516 reasoning")],
    "lengths": [("j j", "simulated/patchy"), _DETAILS, _ITEMS, ("v", "under half")],
    "compare-with": [("c", "Its own baseline")],
    "compare": [("c", "Its own baseline"), ("enter", "paired items")],
    "contrasts": [("c", "Its own baseline"), ("enter", "paired items"), ("v", "right in A")],
    "ask": [
        ("> ctrl+l down space down space", "✓ sim-patchy"),
        ("enter", "─ sim-patchy ─"),
        (" ".join(key.replace(" ", "space") for key in _ASKED) + " enter", "ctrl+r 5 more"),
    ],
    "again": [("v", "Before: run"), (">", "ctrl+r 5 more")],
    "keep": [(">", "Type or paste"), ("H i ctrl+s", "Keep this prompt")],
    "ranking": [("c", "Rank all"), ("down enter", "OUTPUT TOKENS")],
    "sides": [("c", "Rank all"), ("pagedown enter", "A: reference")],
    "checks": [("G i", "Nothing has been sent"), ("enter", "Next:")],
    "logs": [("l", "Cache misses")],
    "scores": [("S", "graded samples")],
    "export": [("e", "Prompts and replies")],
    "edit": [("E", "Each run")],
    "help": [("?", "Start here")],
    "palette": [(":", "Run this model now")],
    "welcome": [("", "Is it still the model")],
    "add": [
        ("", "Is it still the model"),
        ("a", "type to filter"),
        ("o p e n a i enter", "it goes in the keyring"),
    ],
}
_EMPTY = ("welcome", "add")


def demo_in(folder):
    return prepare_demo(Home(folder), NOW)


@asynccontextmanager
async def scene(name, demo, size, theme=None):
    shown = None if name in _EMPTY else demo
    async with console(Home.find(), size, demo=shown, clock=lambda: NOW) as driven:
        driven.app.theme = theme or driven.app.theme
        with _without_chance():
            for keys, words in SCENES[name]:
                await driven.press(*keys.split(), until=words)
            await driven.settles()
        yield driven


@contextmanager
def _without_chance():
    with (
        patch("nerfconsole.diagnosis.checkup._nonce", lambda: "0000abcd"),
        patch("nerfconsole.diagnosis.checkup.datetime", Mock(now=lambda _: NOW)),
        patch.object(Simulator, "__init__", partialmethod(Simulator.__init__, seed="scene")),
    ):
        yield
