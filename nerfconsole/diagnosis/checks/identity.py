"""Do the replies name the model that was asked for?"""

from nerfconsole.diagnosis.checks.check import (
    Check,
    CheckState,
    Judgement,
    Trial,
    Trials,
    answered,
)
from nerfconsole.providers.presets import Kind, preset_of
from nerfconsole.providers.served import is_expected
from nerfconsole.records import Ending, Model
from nerfconsole.text import some

_ALIASING = ("azure", "deepseek", "llamacpp")  # these answer under another name than the one asked


def _judge(model: Model, trials: Trials) -> Judgement:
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


CHECK = Check(
    name="identity",
    judge=_judge,
    remedy="Unless that is an alias of yours, turn off any fallback, or ask the provider why.",
)
