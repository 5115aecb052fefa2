"""Checks that send nothing, and read the other checks' replies."""

import numpy as np

from nerfconsole.diagnosis.checks.check import Check, CheckState, Judgement, Trial, Trials, answered
from nerfconsole.providers.presets import Kind, preset_of
from nerfconsole.providers.served import is_expected
from nerfconsole.records import Ending, Model
from nerfconsole.stats.spikes import sharpest_spike
from nerfconsole.text import one_line, some
from nerfconsole.verdicts.stray_text import stray_excerpt

_ALIASING = ("azure", "deepseek", "llamacpp")  # these answer under another name than the one asked


def _judge_identity(model: Model, trials: Trials) -> Judgement:
    """Do the replies name the model that was asked for?"""
    named = [trial for trial in answered(trials) if trial.reply.served_model]
    if not named:
        return Judgement(CheckState.UNSURE, "The replies name no model.")
    others = [trial for trial in named if _is_other(model, trial)]
    if not others:
        return Judgement(CheckState.PASS, f"All {len(named)} replies name the model asked for.")
    names = sorted({trial.reply.served_model or "" for trial in others})
    text = f"{len(others)} of {len(named)} replies name {some(names)}, and not {model.model_id}."
    alias = model.provider in _ALIASING or "latest" in model.model_id or names[0].endswith(".gguf")
    if alias and len(names) == 1 and len(others) == len(named):
        return Judgement(CheckState.UNSURE, f"{text} That may be what the name stands for.")
    return Judgement(CheckState.FAIL, text, others)


def _is_other(model: Model, trial: Trial) -> bool:
    if preset_of(model.provider).kind is Kind.CLI:  # which knows its own short aliases
        return trial.reply.ending is Ending.OTHER_MODEL
    return not is_expected(model.model_id, trial.reply.served_model, model.model_id)


IDENTITY = Check(
    name="identity",
    judge=_judge_identity,
    remedy="Unless that is an alias of yours, turn off any fallback, or ask the provider why.",
)


_LEAST_COUNT = 100  # short replies share their counts by nature
_LEAST_REPLIES = 8
_P = 1e-3


def _judge_pile_up(_model: Model, trials: Trials) -> Judgement:
    """Do many of the other checks' replies stop at one count of tokens?"""
    whole = [trial for trial in answered(trials) if trial.reply.ending is Ending.ANSWER]
    reasons = any(trial.reply.reasoning_tokens for trial in whole)

    def count(trial: Trial) -> int:
        return (trial.reply.reasoning_tokens if reasons else trial.reply.output_tokens) or 0

    # One item that repeats itself is no pile.
    distinct = {(trial.item.id, count(trial)) for trial in whole if count(trial) >= _LEAST_COUNT}
    counts = np.array([tokens for _, tokens in distinct], np.int64)
    spike = sharpest_spike(counts, _LEAST_COUNT) if len(counts) else None
    if spike and spike.p <= _P:
        stop = "stopped reasoning" if reasons else "ended"
        text = f"Replies to {spike.size} different items {stop} at exactly {spike.at:,} tokens."
        return Judgement(CheckState.FAIL, text, [t for t in whole if count(t) == spike.at])
    if len(counts) < _LEAST_REPLIES:
        return Judgement(CheckState.UNSURE, "Too few replies were long enough to tell.")
    return Judgement(CheckState.PASS, f"{len(counts)} long replies pile up at no one count.")


PILE_UP = Check(
    name="pile_up",
    judge=_judge_pile_up,
    remedy="That fits a limit that you did not set. Ask the provider about it.",
)


_LEAST_ITEMS = 2


def _judge_stray_text(_model: Model, trials: Trials) -> Judgement:
    """Do the other checks' replies hold stray characters of another script?"""
    written = [trial for trial in answered(trials) if trial.reply.text]
    if not written:
        return Judgement(CheckState.UNSURE, "No reply held any text.")
    stray = [(words, t) for t in written if (words := stray_excerpt(t.reply.text, t.item))]
    if not stray:
        return Judgement(CheckState.PASS, f"None of {len(written)} replies holds another script.")
    text = (
        f"{len(stray)} of {len(written)} replies hold stray characters of another script, such as"
        f" “{one_line(stray[0][0])}”."
    )
    several = len({trial.item.id for _, trial in stray}) >= _LEAST_ITEMS
    state = CheckState.FAIL if several else CheckState.UNSURE
    return Judgement(state, text, [trial for _, trial in stray])


STRAY_TEXT = Check(
    name="stray_text",
    judge=_judge_stray_text,
    remedy="That fits a broken sampler or too coarse a quantisation. Try another host or file.",
)
