"""Is a short prompt billed for far more than was sent?"""

from nerfconsole.diagnosis.checks.check import (
    Check,
    CheckState,
    Judgement,
    Step,
    Trials,
    answered,
    prompt,
)
from nerfconsole.providers.presets import Kind, preset_of
from nerfconsole.records import Model

STEP = "short prompts"
_QUESTIONS = ("Name a fruit.", "Name a river.", "Name a colour.")
_MOST_ADDED = 200  # tokens. The wordiest chat templates add about 70


def _steps(_model: Model, nonce: str) -> list[Step]:
    items = [
        prompt(f"short-{n}", f"{text} ({nonce})", max_tokens=24)
        for n, text in enumerate(_QUESTIONS)
    ]
    return [Step(STEP, items)]


def _judge(model: Model, trials: Trials) -> Judgement:
    if preset_of(model.provider).kind is Kind.CLI:
        return Judgement(CheckState.SKIPPED, "A vendor's CLI always adds a prompt of its own.")
    billed = [trial for trial in answered(trials, STEP) if trial.reply.input_tokens]
    if not billed:
        return Judgement(CheckState.UNSURE, "The server does not count input tokens.")
    least = min(trial.reply.input_tokens or 0 for trial in billed)
    text = f"A prompt of four words{' and your system prompt' if model.system else ''}"
    text += f" is billed as {least:,} tokens."
    own = len(f"{billed[0].item.question}{model.system or ''}".encode()) / 2  # a generous count
    if least - own > _MOST_ADDED:
        return Judgement(CheckState.FAIL, f"{text} Something adds a prompt of its own.", billed)
    return Judgement(CheckState.PASS, text)


CHECK = Check(
    name="hidden_prompt",
    steps=_steps,
    judge=_judge,
    remedy="Ask the gateway or the provider what it adds, since that steers replies and is billed.",
)
