"""Messages and tools in the shapes of OpenAI's two APIs and Anthropic's, as our own records.

Every function raises ValueError with the cause as a phrase.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec.structs import replace

from nerfconsole.panels.fields import is_empty, text_of, unpacked
from nerfconsole.records import Message, Tool, ToolCall
from nerfconsole.tables.source import quoted

MAX_MESSAGES = 1_000

_ROLES: dict[str, Literal["system", "user", "assistant", "tool"]] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
    # OpenAI evals writes worked examples as system messages with these names.
    "example_user": "user",
    "example_assistant": "assistant",
}
_SCHEMA_FIELDS = ("parameters", "input_schema", "parametersJsonSchema")
# Only the model that wrote these can take them back.
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")


def messages_of(cell: Any) -> tuple[Message, ...]:
    """What a cell asks: its text, or the chat that it holds."""
    listed = unpacked(cell)
    if isinstance(listed, dict) and listed.keys() == {"messages"}:
        listed = listed["messages"]
    if not isinstance(cell, list) and not is_chat(listed):
        return (Message("user", text_of(cell, "the question")),)
    return askable(turns_of(listed))


def is_chat(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and "role" in first and len(first) > 1


def turns_of(listed: Sequence[Any]) -> list[Message]:
    if len(listed) > MAX_MESSAGES:
        raise ValueError(f"there are more than {MAX_MESSAGES:,} messages")
    turns: list[Message] = []
    for fields in listed:
        for turn in _turns(fields):
            # The Responses API lists one turn's text and each of its calls apart.
            if turns and turns[-1].role == "assistant" and turn.tool_calls and not turn.content:
                turns[-1] = replace(turns[-1], tool_calls=turns[-1].tool_calls + turn.tool_calls)
            else:
                turns.append(turn)
    return turns


def askable(turns: Sequence[Message]) -> tuple[Message, ...]:
    """The turns as any vendor takes them."""
    if not turns:
        raise ValueError("there is no message to answer")
    if not all(turn.content or turn.tool_calls or turn.role == "tool" for turn in turns):
        raise ValueError("a message is empty")
    *earlier, last = turns
    if last.role == "assistant":
        raise ValueError("the last message is the assistant's, so there is nothing to answer")
    if last.role == "system" and all(message.role != "user" for message in earlier):
        # Some evals are a system message alone, which most vendors refuse.
        last = Message("user", last.content)
    return tuple(_with_own_ids([*earlier, last]))


def _with_own_ids(turns: Sequence[Message]) -> Iterator[Message]:
    """One vendor's ids may be refused by another, and would tell identical chats apart."""
    waiting: list[tuple[ToolCall, str]] = []
    made = 0
    for turn in turns:
        if turn.role == "tool":
            answered = [pair for pair in waiting if turn.call_id in (pair[0].id, None)]
            if not answered:
                raise ValueError("a tool's result answers no call in the turn before it")
            waiting.remove(answered[0])
            yield replace(turn, call_id=answered[0][1])
        elif waiting:
            break
        elif turn.tool_calls:
            waiting = [(call, f"call{n:05}") for n, call in enumerate(turn.tool_calls, made)]
            made += len(waiting)
            yield replace(turn, tool_calls=tuple(replace(call, id=own) for call, own in waiting))
        else:
            yield turn
    if waiting:
        raise ValueError(f"the call of {quoted(waiting[0][0].name)} has no result")


def _turns(fields: Any) -> list[Message]:
    kind = fields.get("type") if isinstance(fields, dict) else None
    if kind in _THOUGHTS:
        return []
    if kind == "function_call":
        return [Message("assistant", "", (_call(fields),))]
    if kind == "function_call_output":
        return [_result(fields.get("output"), fields.get("call_id"))]
    if not isinstance(fields, dict) or "role" not in fields:
        if kind:
            raise ValueError(f"a turn of the type {quoted(kind)} cannot be sent again")
        raise ValueError("each message must be an object with a role and content")
    role = text_of(fields["role"], "a role").lower()
    if role == "system" and fields.get("name") in ("example_user", "example_assistant"):
        role = fields["name"]
    if role not in _ROLES:
        raise ValueError(f"a message's role is {quoted(role)}, not system, user, assistant or tool")
    if _ROLES[role] == "tool":
        return [_result(fields.get("content"), fields.get("tool_call_id"))]
    texts, results = [], []
    calls = [*as_list(fields.get("tool_calls")), *as_list(fields.get("function_call"))]
    for part in as_list(fields.get("content")):
        kind = part.get("type") if isinstance(part, dict) else None
        if kind == "tool_use":
            calls.append(part)
        elif kind == "tool_result":
            results.append(_result(part.get("content"), part.get("tool_use_id")))
        elif kind not in _THOUGHTS:
            texts.append(part)
    said = Message(_ROLES[role], joined_text(texts), tuple(map(_call, calls)))
    return [*results, said] if said.content or not results else results


def as_list(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def joined_text(content: Any) -> str:
    return "\n".join(map(_part_text, as_list(content))).strip()


def _part_text(part: Any) -> str:
    if isinstance(part, dict):
        if not isinstance(text := part.get("text", part.get("refusal")), str):
            kind = f" ({quoted(part['type'])})" if "type" in part else ""
            raise ValueError(f"a message holds something other than text{kind}")
        part = text
    return text_of(part, "a message")


def _result(content: Any, call_id: Any) -> Message:
    """Some programs log a tool's result as the value that it was, and not as text."""
    parts = as_list(content)
    is_value = any(isinstance(part, dict) and "type" not in part for part in parts)
    text = json.dumps(content, ensure_ascii=False) if is_value else joined_text(parts)
    return Message("tool", text, call_id=text_of(call_id, "a call's id") or None)


def _call(fields: Any) -> ToolCall:
    function = fields.get("function") or fields if isinstance(fields, dict) else None
    if not isinstance(function, dict) or not isinstance(name := function.get("name"), str):
        raise ValueError("a tool call has no name")
    arguments = unpacked(function.get("arguments") or function.get("input") or {})
    if not isinstance(arguments, dict):
        raise ValueError(f"the arguments of a call of {quoted(name)} are not a JSON object")
    call_id = text_of(fields.get("call_id") or fields.get("id"), "a call's id")
    return ToolCall(name, json.dumps(arguments, ensure_ascii=False), call_id or None)


def tools_of(cell: Any) -> tuple[Tool, ...]:
    entries = [] if is_empty(cell) else as_list(unpacked(cell))
    return tuple(
        _tool(fields) for entry in entries for fields in _gemini_functions(entry) or [entry]
    )


def _gemini_functions(entry: Any) -> list[Any]:
    """Gemini groups its functions, and may spell a schema's types in capitals."""
    if not isinstance(entry, dict):
        return []
    group = json.dumps(entry.get("functionDeclarations") or entry.get("function_declarations"))
    return as_list(json.loads(re.sub(r'"type": "[A-Z]+"', lambda kind: kind[0].lower(), group)))


def _tool(fields: Any) -> Tool:
    function = fields.get("function") or fields if isinstance(fields, dict) else None
    if not isinstance(function, dict):
        raise ValueError("each tool must be an object with a name")
    schema = next(filter(None, map(function.get, _SCHEMA_FIELDS)), None)
    if not schema and (kind := fields.get("type")) not in (None, "function"):
        raise ValueError(f"the tool {quoted(kind)} is a vendor's own, and only functions are sent")
    if not (name := text_of(function.get("name"), "a tool's name")):
        raise ValueError("a tool has no name")
    if schema and not isinstance(schema, dict):
        raise ValueError(f"the parameters of the tool {quoted(name)} are not a JSON schema")
    description = text_of(function.get("description"), "a tool's description")
    return Tool(name, description, schema or {"type": "object", "properties": {}})


def call_target(calls: Sequence[Any], tools: Sequence[Tool]) -> str:
    """The target of the `tool` grader, from calls as we or a vendor spell them."""
    made = [call if isinstance(call, ToolCall) else _call(call) for call in calls]
    for call in made:
        if all(tool.name != call.name for tool in tools):
            raise ValueError(f"the reply calls {quoted(call.name)}, which is not among its tools")
    wanted = [{"name": call.name, "arguments": json.loads(call.arguments)} for call in made]
    return json.dumps(wanted if wanted[1:] else wanted[0], ensure_ascii=False, sort_keys=True)
