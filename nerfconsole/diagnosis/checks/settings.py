"""Checks that the host heeds a request's settings."""

import numpy as np
from msgspec.structs import replace

from nerfconsole.diagnosis.checks.check import (
    Check,
    CheckState,
    Judgement,
    Step,
    Trial,
    Trials,
    answered,
    no_reply,
    prompt,
)
from nerfconsole.probes.registry import make_item
from nerfconsole.providers.adaptations import shows_reasoning
from nerfconsole.providers.presets import preset_of, thinking_budget
from nerfconsole.records import Ending, Model
from nerfconsole.verdicts.effort import effort_ratio

_ITEMS, _LEVEL = 8, 6
_FIRST_CAP = 200  # enough to show reasoning, and cheap where there is none


def _effort_steps(model: Model, nonce: str) -> list[Step]:
    seed = int(nonce, 16)
    items = [
        make_item(("math", "logic")[place % 2], seed, _LEVEL, place) for place in range(_ITEMS + 1)
    ]
    capped = (
        {"max_tokens": _FIRST_CAP} if "max_tokens" in preset_of(model.provider).settings else {}
    )
    return [
        Step("reasoning", items[:1], {"effort": "high"} | capped),
        Step("high effort", items[1:], {"effort": "high"}, only_if=_reasons),
        Step("low effort", items[1:], {"effort": "low"}, only_if=_reasons),
    ]


def _reasons(trials: Trials) -> bool:
    return any(shows_reasoning(trial.reply) for trial in answered(trials, "reasoning"))


def _judge_effort(_model: Model, trials: Trials) -> Judgement:
    """Does the model reason for longer at high effort than at low?"""
    if not answered(trials, "reasoning"):
        return replace(no_reply(trials["reasoning"]), state=CheckState.SKIPPED)
    if not _reasons(trials):
        return Judgement(CheckState.SKIPPED, "The model reports no reasoning, even at high effort.")
    low, high = (
        {t.item.id: t for t in answered(trials, step) if t.reply.ending is not Ending.TRUNCATED}
        for step in ("low effort", "high effort")
    )
    paired = sorted(high.keys() & low.keys())
    lower, higher = (np.array([_reasoning(side[item]) for item in paired]) for side in (low, high))
    effect = effort_ratio(lower, higher)
    if effect is None:
        return Judgement(CheckState.UNSURE, "Too few whole replies held enough reasoning to tell.")
    figures = f"{effect.ratio:.1f} times as long at high effort as at low, on {len(paired)} items"
    if effect.ignored:
        proof = [side[item] for item in paired for side in (low, high)]
        return Judgement(CheckState.FAIL, f"This host ignores effort: it reasons {figures}.", proof)
    return Judgement(
        CheckState.PASS if effect.heeded else CheckState.UNSURE, f"It reasons {figures}."
    )


def _reasoning(trial: Trial) -> float:
    return trial.reply.reasoning_tokens or len(trial.reply.reasoning or "") / 4


def _cannot_check_effort(model: Model) -> str | None:
    return None if preset_of(model.provider).efforts else f"{model.provider} takes no effort."


EFFORT = Check(
    name="effort",
    steps=_effort_steps,
    judge=_judge_effort,
    cannot_run=_cannot_check_effort,
    remedy="Use another host for work that needs high effort, and tell this one.",
)


_CAPS = (48, 600)
_ASKS = ("Write the numbers from 1 to 2000", "Write a story of 3000 words")


def _max_tokens_steps(_model: Model, nonce: str) -> list[Step]:
    items = [prompt(f"long-{n}", f"{ask}, in full. ({nonce})") for n, ask in enumerate(_ASKS)]
    return [Step(f"cap of {cap}", items, {"max_tokens": cap}) for cap in _CAPS]


def _judge_max_tokens(_model: Model, trials: Trials) -> Judgement:
    """Does a reply end where its cap says, and no sooner?"""
    reached = None
    for cap in _CAPS:
        replies = answered(trials, f"cap of {cap}")
        if over := [trial for trial in replies if _written(trial) > 1.1 * cap + 8]:
            text = f"A reply ran to {_written(over[0]):,} tokens under a cap of {cap}."
            return Judgement(CheckState.FAIL, text, over)
        cut = [t for t in replies if t.reply.ending is Ending.TRUNCATED and t.reply.output_tokens]
        # With no text, the cap may have gone on reasoning that the server does not count.
        if early := [t for t in cut if t.reply.text and (t.reply.output_tokens or 0) < 0.7 * cap]:
            text = (
                f"A reply was cut at {early[0].reply.output_tokens} tokens, under a cap of {cap}."
            )
            return Judgement(CheckState.FAIL, text, early)
        reached = cap if cut else reached
    if reached:
        return Judgement(CheckState.PASS, f"Replies stop at a cap of {reached} tokens.")
    if not answered(trials, f"cap of {_CAPS[0]}"):
        return no_reply(trials[f"cap of {_CAPS[0]}"])
    return Judgement(CheckState.UNSURE, "No counted reply was long enough to meet its cap.")


def _written(trial: Trial) -> int:
    """Without reasoning, which some vendors leave out of the cap."""
    reply = trial.reply
    if reply.output_tokens is None:
        return len(reply.text.split())
    return reply.output_tokens - (reply.reasoning_tokens or 0)


def _cannot_check_max_tokens(model: Model) -> str | None:
    if "max_tokens" not in preset_of(model.provider).settings:
        return f"{model.provider} takes no cap."
    return (
        "A small cap leaves no room for its thinking budget."
        if thinking_budget(model.effort)
        else None
    )


MAX_TOKENS = Check(
    name="max_tokens",
    steps=_max_tokens_steps,
    judge=_judge_max_tokens,
    cannot_run=_cannot_check_max_tokens,
    remedy="Look for a limit in the gateway or the server, or for a small context.",
)
