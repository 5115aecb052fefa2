"""Does a reply end where its cap says, and no sooner?"""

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
from nerfconsole.providers.presets import preset_of, thinking_budget
from nerfconsole.records import Ending, Model

_CAPS = (48, 600)
_ASKS = ("Write the numbers from 1 to 2000", "Write a story of 3000 words")


def _steps(_model: Model, nonce: str) -> list[Step]:
    items = [prompt(f"long-{n}", f"{ask}, in full. ({nonce})") for n, ask in enumerate(_ASKS)]
    return [Step(f"cap of {cap}", items, {"max_tokens": cap}) for cap in _CAPS]


def _judge(_model: Model, trials: Trials) -> Judgement:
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


def _cannot_run(model: Model) -> str | None:
    if "max_tokens" not in preset_of(model.provider).settings:
        return f"{model.provider} takes no cap."
    return (
        "A small cap leaves no room for its thinking budget."
        if thinking_budget(model.effort)
        else None
    )


CHECK = Check(
    name="max_tokens",
    steps=_steps,
    judge=_judge,
    cannot_run=_cannot_run,
    remedy="Look for a limit in the gateway or the server, or for a small context.",
)
