"""Do many of the other checks' replies stop at one count of tokens?"""

import numpy as np

from nerfconsole.diagnosis.checks.check import (
    Check,
    CheckState,
    Judgement,
    Trial,
    Trials,
    answered,
)
from nerfconsole.records import Ending, Model
from nerfconsole.stats.spikes import sharpest_spike

_LEAST_COUNT = 100  # short replies share their counts by nature
_LEAST_REPLIES = 8
_P = 1e-3


def _judge(_model: Model, trials: Trials) -> Judgement:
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


CHECK = Check(
    name="pile_up",
    judge=_judge,
    remedy="That fits a limit that you did not set. Ask the provider about it.",
)
