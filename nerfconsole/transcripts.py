"""What was asked and what came back, tool calls and their results included, as plain text."""

from collections.abc import Iterable

import msgspec

from nerfconsole.records import Item, Reply, ToolCall


def prompt_text(item: Item) -> str:
    if len(item.messages) < 2 and not item.tools and not item.constraints:
        return item.question
    parts = [f"[tools] {', '.join(tool.name for tool in item.tools)}"] if item.tools else []
    if item.constraints:
        parts.append(f"[constraints] {msgspec.json.encode(item.constraints).decode()}")
    for message in item.messages:
        parts.append(_lines(f"[{message.role}]", message.content, *_calls(message.tool_calls)))
    return "\n\n".join(parts)


def reply_text(reply: Reply, *, reasoning: bool = False) -> str:
    """`reasoning` adds that of each turn of a conversation."""
    if not reply.turns:
        return _lines(reply.text, *_calls(reply.tool_calls))
    parts = []
    for number, turn in enumerate(reply.turns, 1):
        said = turn.reply
        thought = f"[reasoning] {said.reasoning}" if reasoning and said.reasoning else ""
        calls = _calls(said.tool_calls, turn.results)
        parts.append(_lines(f"[turn {number}]", thought, said.text, *calls))
    return "\n\n".join(parts)


def _calls(calls: Iterable[ToolCall], results: Iterable[str] = ()) -> list[str]:
    lines, answers = [], iter(results)
    for call in calls:
        lines.append(f"[tool call] {call.name} {call.arguments}")
        if (result := next(answers, None)) is not None:
            lines.append(f"[result] {result}")
    return lines


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))
