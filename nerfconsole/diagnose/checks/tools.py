"""Do tool calls arrive as calls, with arguments that fit their schema?"""

import re

from msgspec.structs import replace

from nerfconsole.diagnose.checks.check import (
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
from nerfconsole.providers.presets import supports
from nerfconsole.providers.wire import parse
from nerfconsole.records import Ending, Model
from nerfconsole.text import counted

_STEP = "tool calls"
_LEVELS = (1, 1, 2, 2, 3, 3, 5, 5)
_LEAST_BAD = 2  # any model botches one now and then
_TYPES = {"string": str, "integer": int, "boolean": bool, "array": list}


def _steps(model: Model, nonce: str) -> list[Step]:
    items = [make_item("tools", int(nonce, 16), level, n) for n, level in enumerate(_LEVELS)]
    return [Step(_STEP, [replace(item, max_tokens=200) for item in items])]


def _judge(_model: Model, trials: Trials) -> Judgement:
    replies = answered(trials, _STEP)
    if not replies:
        return replace(no_reply(trials[_STEP]), state=CheckState.SKIPPED)
    whole = [trial for trial in replies if trial.reply.ending is Ending.ANSWER]
    flaws = [(flaw, trial) for trial in whole if (flaw := _flaw(trial))]
    calls = sum(bool(trial.reply.tool_calls or _flaw(trial)) for trial in whole)
    if flaws:
        kinds = " or ".join(dict.fromkeys(flaw for flaw, _ in flaws))
        state = CheckState.FAIL if len(flaws) >= _LEAST_BAD else CheckState.UNSURE
        text = f"{len(flaws)} of {counted(calls, 'tool call')} came back {kinds}."
        return Judgement(state, text, [trial for _, trial in flaws])
    if not calls:
        return Judgement(CheckState.UNSURE, "No tool was called. Its template may have no tools.")
    return Judgement(CheckState.PASS, f"{counted(calls, 'call')} came back, all well formed.")


def _flaw(trial: Trial) -> str | None:
    """Wrong values are the model's business. Only the form is judged."""
    tools = {tool.name: tool.parameters for tool in trial.item.tools}
    if not trial.reply.tool_calls:
        named = rf"({'|'.join(tools)})(\W{{1,8}}(arguments|parameters)|\W{{0,3}}[({{])"
        written = rf"<\|?tool.?call|\[TOOL_CALLS]|{named}"
        return "as plain text" if re.search(written, trial.reply.text) else None
    for call in trial.reply.tool_calls:
        if not isinstance(arguments := parse(call.arguments.encode()), dict):
            return "as broken JSON"
        if call.name not in tools or not all(
            type(arguments.get(name)) is _TYPES[field["type"]]
            for name, field in tools[call.name]["properties"].items()
        ):
            return "against their schema"
    return None


CHECK = Check(
    name="tools",
    steps=_steps,
    judge=_judge,
    cannot_run=lambda model: None if supports(model, "tools") else "A CLI cannot be given tools.",
    remedy="Check the server's chat template and tool parser, or use another host for agents.",
)
