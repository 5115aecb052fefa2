"""Does something in between answer from a cache of replies?"""

from statistics import median

from nerfconsole.diagnosis.checks.check import (
    Check,
    CheckState,
    Judgement,
    Step,
    Trials,
    answered,
    no_reply,
    prompt,
)
from nerfconsole.records import Ending, Model

_STEP = "story again"
_TIMES = 5
_LEAST_SAVED_MS = 100  # a first request also opens the connection


def _steps(model: Model, nonce: str) -> list[Step]:
    text = f"Invent a strange animal, and describe it in two sentences. ({nonce})"
    settings: dict[str, object] = {"concurrency": 1}
    if model.temperature is not None:
        settings["temperature"] = 1.0
    return [Step(_STEP, [prompt("story", text, grader="style", max_tokens=60)], settings, _TIMES)]


def _judge(_model: Model, trials: Trials) -> Judgement:
    if cached := [trial for trial in trials[_STEP] if trial.reply.ending is Ending.CACHED]:
        text = f"{len(cached)} of {_TIMES} replies to one prompt were marked as served before."
        return Judgement(CheckState.FAIL, text, [trials[_STEP][0], *cached])
    replies = [trial for trial in answered(trials, _STEP) if trial.reply.text]
    if len(replies) < 3:
        return no_reply(trials[_STEP])
    if (distinct := len({trial.reply.text for trial in replies})) > 1:
        return Judgement(CheckState.PASS, f"One prompt got {distinct} different replies.")
    first, *later = (trial.reply.latency_ms or 0 for trial in replies)
    text = f"One prompt got the same reply {len(replies)} times"
    if median(later) < min(first / 4, first - _LEAST_SAVED_MS):
        timing = f"in {first:,.0f} ms at first, and then in {median(later):,.0f} ms"
        return Judgement(CheckState.FAIL, f"{text}: {timing}.", replies)
    return Judgement(CheckState.UNSURE, f"{text}, but no faster. The model may be deterministic.")


CHECK = Check(
    name="replay",
    steps=_steps,
    judge=_judge,
    remedy="Switch off the gateway's cache for this model; most take a --header for that.",
)
