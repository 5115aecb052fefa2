"""The `end_state` grader, and what is measured of any reply that was offered tools."""

import json
import math
import re

from nerfconsole.graders import extraction
from nerfconsole.records import Grade, Item, Reply
from nerfconsole.simulated_tools import Toolbox, call_fault

_SEARCHED = 20_000  # characters
# The marks that chat templates put around a call, which a sound host never lets through.
_CALL_MARKS = re.compile(r"<tool_call>|\[TOOL_CALLS]|<function=|<[|｜]tool|<\|python_tag\|>")
_NAMED_IN_JSON = re.compile(r"""["']name["']\s{0,9}:\s{0,9}["']([^"']{1,128})["']""")
_CALLED_AS_CODE = re.compile(r"\A\W{0,9}([\w-]{1,128})[({]")  # as Llama writes one: [pay(to=...)]


def grade_end_state(item: Item, reply: Reply) -> Grade:
    """Plays the calls again. Any route will do, within the item's turns."""
    toolbox, turns = Toolbox(item), reply.turns
    for turn in turns:
        for call in turn.reply.tool_calls:
            toolbox.call(call)
    if turns and turns[-1].reply.tool_calls and not toolbox.ended:
        return extraction.graded(False, f"still calling tools after {len(turns)} turns")
    end_state = json.dumps(toolbox.changes, sort_keys=True)
    right = any(toolbox.changes == json.loads(text) for text in (item.target, *item.alternatives))
    return extraction.graded(right, end_state if toolbox.changes else "nothing changed")


def check_end_state(target: str) -> None:
    try:
        changes = json.loads(target)
    except (ValueError, RecursionError):
        changes = None
    if not isinstance(changes, dict):
        raise ValueError('the target is not an end state, such as {"paid A-1234": 50}')


def tool_features(item: Item, reply: Reply) -> dict[str, float]:
    replies = [turn.reply for turn in reply.turns] or [reply]
    features = {"invalid:call": float(any(invalid_call(item, each) for each in replies))}
    if reply.turns:
        features["turns:log"] = round(math.log(len(replies)), 4)
        # The sum of a conversation's input tokens follows its route, and not only its prompt.
        features["prompt:tokens"] = replies[0].input_tokens or 0
    return features


def invalid_call(item: Item, reply: Reply) -> str | None:
    """Why a reply's call cannot be used, if it cannot. Wrong values are no fault of form."""
    if reply.tool_calls:
        return next(filter(None, (call_fault(call, item.tools) for call in reply.tool_calls)), None)
    text = reply.text[:_SEARCHED]
    named = {*_NAMED_IN_JSON.findall(text), *_CALLED_AS_CODE.findall(text)}
    written = _CALL_MARKS.search(text) or any(tool.name in named for tool in item.tools)
    return "it came as plain text" if written else None
