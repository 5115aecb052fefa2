"""What the agent probes share: an item from a request, a workspace and a route through it."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from nerfconsole.probes.probe import Draw
from nerfconsole.records import MOST_TURNS, Item, Message, Tool, Workspace

Step = tuple[str, dict[str, Any]]  # a tool's name, and its arguments


def task(
    said: str | Sequence[Message],
    tools: Iterable[Tool],
    route: Sequence[Step],
    end_state: dict[str, int],
    **contents: Any,
) -> Item:
    """A model gets twice the turns of the route, and a few more."""
    most_turns = min(2 * len(route) + 4, MOST_TURNS)
    system = (
        "Do what the user asks with the tools, and do not ask questions. You have at most"
        f" {most_turns} turns. When the work is done, say so in one sentence."
    )
    messages = [Message("user", said)] if isinstance(said, str) else said
    return Item(
        id="",
        probe="",
        messages=(Message("system", system), *messages),
        grader="end_state",
        target=json.dumps(end_state, sort_keys=True),
        tools=tuple(tools),
        workspace=Workspace(most_turns=most_turns, **contents),
        solution=json.dumps(route),
    )


def ids(draw: Draw, prefix: str, count: int) -> list[str]:
    """Different ones, which cannot be guessed."""
    names: dict[str, None] = {}
    while len(names) < count:
        names[f"{prefix}-{draw.digits(4 if count < 500 else 6)}"] = None
    return list(names)


def payment(account: str, amount: int) -> Step:
    return "pay", {"account": account, "amount": amount}
