"""What a check is: the requests that it needs, and how it judges their replies."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import cycle, islice
from typing import Any

from msgspec import Struct

from nerfconsole.probes.probe import ADJECTIVES, NOUNS
from nerfconsole.records import Ending, FaultKind, Item, Message, Model, Reply


class CheckState(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNSURE = "unsure"  # it cannot tell, and so accuses nobody
    SKIPPED = "skipped"


CHECK_GLYPHS = {
    CheckState.PASS: "✓",
    CheckState.FAIL: "✕",
    CheckState.UNSURE: "?",
    CheckState.SKIPPED: "–",
}


class Trial(Struct, frozen=True):
    """One request of a check, and what came of it."""

    model: Model  # with the settings that were sent
    item: Item
    reply: Reply
    error: str | None = None
    error_kind: FaultKind | None = None

    @property
    def answered(self) -> bool:
        return self.reply.ending not in (Ending.FAILED, Ending.CACHED)


Trials = Mapping[str, Sequence[Trial]]  # by step, in the order in which replies arrived


class Step(Struct, frozen=True):
    """Requests that share their settings. Each step is one stored run."""

    name: str
    items: list[Item]
    settings: dict[str, Any] = {}  # in place of the model's own
    repeats: int = 1
    only_if: Callable[[Trials], bool] = lambda _: True
    # Makes the items from earlier replies. Then `items` stands in for them in the estimate alone.
    follows: Callable[[Trials], list[Item]] | None = None


class Judgement(Struct, frozen=True):
    state: CheckState
    text: str
    proof: Sequence[Trial] = ()


class Check(Struct, frozen=True, kw_only=True):
    name: str
    judge: Callable[[Model, Trials], Judgement]
    remedy: str  # the next step, when it fails
    # Takes a word that is new for each call, so that no earlier call's reply can be served again.
    steps: Callable[[Model, str], list[Step]] = lambda _model, _nonce: []
    cannot_run: Callable[[Model], str | None] = lambda _: None


def answered(trials: Trials, *steps: str) -> list[Trial]:
    """Those of the named steps, or of all, that got a fresh reply."""
    return [trial for step in steps or trials for trial in trials.get(step, ()) if trial.answered]


def no_reply(trials: Iterable[Trial]) -> Judgement:
    error = next((trial.error for trial in trials if trial.error), None) or "No reply came."
    return Judgement(CheckState.UNSURE, error.partition("\n")[0])


def prompt(name: str, text: str, *, target: str = "", **fields: Any) -> Item:
    fields = {"grader": "any", "messages": (Message("user", text),)} | fields
    return Item(id=name, probe="check", target=target, **fields)


def filler(words: int) -> str:
    """Plain prose, in which every tokenizer needs a token or more for each word."""
    pairs = zip(cycle(ADJECTIVES), cycle(NOUNS))
    sentences = (f"Another {kind} {thing} rested there." for kind, thing in pairs)
    return " ".join(islice(sentences, words // 5))
