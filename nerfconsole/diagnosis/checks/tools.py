"""Do tool calls arrive as calls, with arguments that fit their schema, and are results taken?"""

import re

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
from nerfconsole.graders.conversation import invalid_call
from nerfconsole.probes.registry import make_item
from nerfconsole.providers.presets import preset_of
from nerfconsole.records import Ending, Item, Message, Model
from nerfconsole.text import counted

_STEP, _RESULTS = "tool calls", "tool results"
_SENT_BACK = 2
_REJECTED = re.compile(r"HTTP (400|422|500)")  # a chat template that cannot render one gives 500
_LEVELS = (1, 1, 2, 2, 3, 3, 5, 5)
_LEAST_BAD = 2  # any model botches one now and then


def _steps(model: Model, nonce: str) -> list[Step]:
    items = [make_item("tools", int(nonce, 16), level, n) for n, level in enumerate(_LEVELS)]
    items = [replace(item, max_tokens=200) for item in items]
    back = Step(_RESULTS, items[:_SENT_BACK], only_if=lambda t: bool(_results(t)), follows=_results)
    return [Step(_STEP, items), back]


def _results(trials: Trials) -> list[Item]:
    """The next turn of an agent, after calls that were well formed."""
    items = []
    for trial in _sound(trials)[:_SENT_BACK]:
        turn = trial.reply.as_message()
        results = (Message("tool", '{"done": true}', call_id=call.id) for call in turn.tool_calls)
        messages = (*trial.item.messages, turn, *results)
        items.append(
            prompt(
                f"{trial.item.id}-result",
                "",
                messages=messages,
                tools=trial.item.tools,
                max_tokens=60,
            )
        )
    return items


def _whole(trials: Trials) -> list[Trial]:
    return [trial for trial in answered(trials, _STEP) if trial.reply.ending is Ending.ANSWER]


def _sound(trials: Trials) -> list[Trial]:
    return [t for t in _whole(trials) if t.reply.tool_calls and not invalid_call(t.item, t.reply)]


def _judge(_model: Model, trials: Trials) -> Judgement:
    if not answered(trials, _STEP):
        return replace(no_reply(trials[_STEP]), state=CheckState.SKIPPED)
    whole, results = _whole(trials), trials.get(_RESULTS, ())
    if results and all(_REJECTED.search(trial.error or "") for trial in results):
        text = f"The result of the model's own tool call is rejected. {no_reply(results).text}"
        return Judgement(CheckState.FAIL, text, results)
    flaws = [(flaw, trial) for trial in whole if (flaw := invalid_call(trial.item, trial.reply))]
    calls = len(flaws) + len(_sound(trials))
    if flaws:
        state = CheckState.FAIL if len(flaws) >= _LEAST_BAD else CheckState.UNSURE
        text = f"{len(flaws)} of {counted(calls, 'tool call')} could not be used. In the first,"
        text += f" {flaws[0][0]}."
        return Judgement(state, text, [trial for _, trial in flaws])
    if not calls:
        return Judgement(CheckState.UNSURE, "No tool was called. Its template may have no tools.")
    text = f"{counted(calls, 'call')} came back, all well formed"
    if not answered(trials, _RESULTS):
        return Judgement(
            CheckState.UNSURE, f"{text}, but no result was taken. {no_reply(results).text}"
        )
    return Judgement(CheckState.PASS, f"{text}, and a tool's result was taken.")


TOOLS = Check(
    name="tools",
    steps=_steps,
    judge=_judge,
    cannot_run=lambda model: (
        None if preset_of(model.provider).tools else "A CLI cannot be given tools."
    ),
    remedy="Check the server's chat template and tool parser, or use another host for agents.",
)
