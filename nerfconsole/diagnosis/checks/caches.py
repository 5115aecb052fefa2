"""Checks that a repeated prompt is read from a cache, and that its reply is not."""

from statistics import median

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
from nerfconsole.records import Ending, Model

_CACHE_STEP = "long prompt again"
_DOCUMENTED = ("openai", "openai-responses", "azure", "anthropic", "gemini", "deepseek", "xai")
_WORDS = 4200  # some models cache nothing under 4,096 tokens
_TIMES = 4


def _cache_steps(model: Model, nonce: str) -> list[Step]:
    text = f"{nonce}\n{filler(_WORDS)}\nReply with one word."
    settings: dict[str, object] = {"concurrency": 1}
    # The endings differ, so that a cache of whole replies cannot answer in the provider's place.
    endings = [f" ({number})" for number in range(_TIMES)]
    if model.provider == "anthropic":  # which caches only when asked, and then the whole prompt
        settings["extra_body"] = {"cache_control": {"type": "ephemeral"}} | (model.extra_body or {})
        endings = [""] * _TIMES
    items = [prompt(f"again-{n}", text + ending, max_tokens=16) for n, ending in enumerate(endings)]
    return [Step(_CACHE_STEP, items, settings)]


def _judge_cache(_model: Model, trials: Trials) -> Judgement:
    """Is a long prompt that is sent again read from the provider's prompt cache?"""
    replies = answered(trials, _CACHE_STEP)
    if read := max((trial.reply.cached_tokens or 0 for trial in replies), default=0):
        return Judgement(
            CheckState.PASS, f"{read:,} tokens of a repeated prompt came from the cache."
        )
    if len(replies) < _TIMES:
        return no_reply(trials[_CACHE_STEP])
    if any(trial.reply.cached_tokens is None for trial in replies):
        return Judgement(CheckState.UNSURE, "The server does not count cached tokens.")
    text = f"A prompt of {_WORDS:,} words was sent {_TIMES} times, and never read from the cache."
    return Judgement(CheckState.FAIL, text, replies)


CACHE = Check(
    name="cache",
    steps=_cache_steps,
    judge=_judge_cache,
    cannot_run=lambda model: (
        None if model.provider in _DOCUMENTED else f"{model.provider} promises no prompt cache."
    ),
    remedy="Check that this model has a cache, and that no gateway spreads or alters requests.",
)


_STORY_STEP = "story again"
_STORIES = 5
_LEAST_SAVED_MS = 100  # a first request also opens the connection


def _replay_steps(model: Model, nonce: str) -> list[Step]:
    text = f"Invent a strange animal, and describe it in two sentences. ({nonce})"
    settings: dict[str, object] = {"concurrency": 1}
    if model.temperature is not None:
        settings["temperature"] = 1.0
    return [
        Step(
            _STORY_STEP,
            [prompt("story", text, grader="style", max_tokens=60)],
            settings,
            _STORIES,
        )
    ]


def _judge_replay(_model: Model, trials: Trials) -> Judgement:
    """Does something in between answer from a cache of replies?"""
    if cached := [trial for trial in trials[_STORY_STEP] if trial.reply.ending is Ending.CACHED]:
        text = f"{len(cached)} of {_STORIES} replies to one prompt were marked as served before."
        return Judgement(CheckState.FAIL, text, [trials[_STORY_STEP][0], *cached])
    replies = [trial for trial in answered(trials, _STORY_STEP) if trial.reply.text]
    if len(replies) < 3:
        return no_reply(trials[_STORY_STEP])
    if (distinct := len({trial.reply.text for trial in replies})) > 1:
        return Judgement(CheckState.PASS, f"One prompt got {distinct} different replies.")
    first, *later = (trial.reply.latency_ms or 0 for trial in replies)
    text = f"One prompt got the same reply {len(replies)} times"
    if median(later) < min(first / 4, first - _LEAST_SAVED_MS):
        timing = f"in {first:,.0f} ms at first, and then in {median(later):,.0f} ms"
        return Judgement(CheckState.FAIL, f"{text}: {timing}.", replies)
    return Judgement(CheckState.UNSURE, f"{text}, but no faster. The model may be deterministic.")


REPLAY = Check(
    name="replay",
    steps=_replay_steps,
    judge=_judge_replay,
    remedy="Switch off the gateway's cache for this model; most take a --header for that.",
)
