"""Is a long prompt that is sent again read from the provider's prompt cache?"""

from nerfconsole.diagnosis.checks.check import (
    Check,
    CheckState,
    Judgement,
    Step,
    Trials,
    answered,
    filler,
    no_reply,
    prompt,
)
from nerfconsole.records import Model

_STEP = "long prompt again"
_DOCUMENTED = ("openai", "openai-responses", "azure", "anthropic", "gemini", "deepseek", "xai")
_WORDS = 4200  # some models cache nothing under 4,096 tokens
_TIMES = 4


def _steps(model: Model, nonce: str) -> list[Step]:
    text = f"{nonce}\n{filler(_WORDS)}\nReply with one word."
    settings: dict[str, object] = {"concurrency": 1}
    # The endings differ, so that a cache of whole replies cannot answer in the provider's place.
    endings = [f" ({number})" for number in range(_TIMES)]
    if model.provider == "anthropic":  # which caches only when asked, and then the whole prompt
        settings["extra_body"] = {"cache_control": {"type": "ephemeral"}} | (model.extra_body or {})
        endings = [""] * _TIMES
    items = [prompt(f"again-{n}", text + ending, max_tokens=16) for n, ending in enumerate(endings)]
    return [Step(_STEP, items, settings)]


def _judge(_model: Model, trials: Trials) -> Judgement:
    replies = answered(trials, _STEP)
    if read := max((trial.reply.cached_tokens or 0 for trial in replies), default=0):
        return Judgement(
            CheckState.PASS, f"{read:,} tokens of a repeated prompt came from the cache."
        )
    if len(replies) < _TIMES:
        return no_reply(trials[_STEP])
    if any(trial.reply.cached_tokens is None for trial in replies):
        return Judgement(CheckState.UNSURE, "The server does not count cached tokens.")
    text = f"A prompt of {_WORDS:,} words was sent {_TIMES} times, and never read from the cache."
    return Judgement(CheckState.FAIL, text, replies)


CHECK = Check(
    name="cache",
    steps=_steps,
    judge=_judge,
    cannot_run=lambda model: (
        None if model.provider in _DOCUMENTED else f"{model.provider} promises no prompt cache."
    ),
    remedy="Check that this model has a cache, and that no gateway spreads or alters requests.",
)
