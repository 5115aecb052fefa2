"""Does the model reason for longer at high effort than at low?"""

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
)
from nerfconsole.probes.registry import make_item
from nerfconsole.providers.adaptations import shows_reasoning
from nerfconsole.providers.presets import preset_of
from nerfconsole.records import Ending, Model
from nerfconsole.verdicts.effort import effort_ratio

_ITEMS, _LEVEL = 8, 6
_FIRST_CAP = 200  # enough to show reasoning, and cheap where there is none


def _steps(model: Model, nonce: str) -> list[Step]:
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


def _judge(_model: Model, trials: Trials) -> Judgement:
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


def _cannot_run(model: Model) -> str | None:
    return None if preset_of(model.provider).efforts else f"{model.provider} takes no effort."


CHECK = Check(
    name="effort",
    steps=_steps,
    judge=_judge,
    cannot_run=_cannot_run,
    remedy="Use another host for work that needs high effort, and tell this one.",
)
