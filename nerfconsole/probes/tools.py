"""The right call among look-alike tools. Each level adds a tool and a change of mind."""

import json
from typing import Any

from nerfconsole.probes.probe import NAMES, Draw, Probe, question
from nerfconsole.records import Item, Tool

_ACTIONS = ("order", "return", "repair", "reserve")
_GOODS = ("baskets", "candles", "hammers", "jackets", "kettles", "ladders", "mirrors", "pillows")
_PARAMETERS = {
    "customer": {"type": "string", "description": "The customer's first name."},
    "quantity": {"type": "integer", "description": "How many, counted one by one."},
    "express": {"type": "boolean", "description": "Whether it is urgent."},
    "notify": {
        "type": "array",
        "items": {"type": "string"},
        "description": "First names of the people to tell, in alphabetical order.",
    },
}


def _tool(action: str, goods: str, fields: list[str]) -> Tool:
    properties = {field: _PARAMETERS[field] for field in fields}
    schema = {"type": "object", "properties": properties, "required": fields}
    return Tool(f"{action}_{goods}", f"{action.title()} {goods} for a customer.", schema)


def _change(draw: Draw, arguments: dict[str, Any]) -> str:
    field = draw.pick([*arguments, "quantity"])
    if field == "customer":
        arguments[field] = draw.pick([name for name in NAMES if name != arguments[field]])
        return f"It is for {arguments[field]} instead."
    if field == "express":
        arguments[field] = not arguments[field]
        return "It is urgent after all." if arguments[field] else "It is not urgent after all."
    if field == "notify":
        name = draw.pick(NAMES[:8])
        arguments[field] = sorted(set(arguments[field]) ^ {name})
        return f"Tell {name} too." if name in arguments[field] else f"Do not tell {name}."
    dozens = draw.between(2, 9)
    arguments[field] += 12 * dozens
    return f"Add {dozens} dozen more."


def _make(draw: Draw, level: int, _form: int) -> Item:
    kinds = draw.labels(_GOODS, 1 + level // len(_ACTIONS))
    offered = draw.some([(action, goods) for goods in kinds for action in _ACTIONS], level + 1)
    action, goods = draw.pick(offered)
    arguments: dict[str, Any] = {"customer": draw.pick(NAMES), "quantity": draw.between(2, 99)}
    lines = [f"Please {action} {arguments['quantity']} {goods} for {arguments['customer']}."]
    if level >= 3:
        arguments["express"] = draw.pick((True, False))
        lines.append("It is urgent." if arguments["express"] else "It is not urgent.")
    if level >= 5:
        arguments["notify"] = [draw.pick(NAMES[8:])]
        lines.append(f"Tell {arguments['notify'][0]}.")
    lines += [_change(draw, arguments) for _ in range(level * level // 4)]
    tools = tuple(_tool(*pair, list(arguments)) for pair in offered)
    target = json.dumps({"name": f"{action}_{goods}", "arguments": arguments})
    prompt = " ".join([*lines, "Make exactly one tool call, now."])
    return question(prompt, "tool", target, tools=tools)


TOOLS = Probe(
    name="tools", asks="the right tool call with the right arguments", make=_make, needs_tools=True
)
