"""A logged chat or request as an item, with the assistant's last turn as its reference."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from nerfconsole.panels.chats import (
    as_list,
    askable,
    call_target,
    is_chat,
    joined_text,
    tools_of,
    turns_of,
)
from nerfconsole.panels.fields import text_of, unpacked
from nerfconsole.panels.gathering import LeftOut, Questions, gathered, own_item
from nerfconsole.records import Item, Message
from nerfconsole.tables.source import Source, column_name

# Where batch files, proxies and people's own loggers put the two halves of an exchange.
_REQUESTS = ("request", "request_body", "body", "params", "kwargs")
_RESPONSES = ("response", "response_body", "result", "body", "message", "completion")
LOG_COLUMNS = ("request", "request_body")
_UNSENT = ("tool_choice", "response_format", "temperature")

_Fields = Mapping[str, Any]


def is_logged(row: Any) -> bool:
    if not isinstance(row, dict):
        return is_chat(row)
    row = _named(row)
    request = _request(row)
    if "messages" in request or is_chat(unpacked(request.get("input"))):
        return True
    # A request to the Responses API may be a plain `input`, as a table's question may.
    signs = request is not row or "model" in row or isinstance(row.get("output"), list)
    return "input" in request and signs


def read_log(source: Source, rows: Iterable[tuple[int, Any]], sample: int | None) -> Questions:
    """A row may be a ValueError, which says why it could not be read."""
    left_out, unsent = LeftOut(), set[str]()

    def items() -> Iterator[Item]:
        for number, row in rows:
            with left_out.at(f"row {number}"):
                if isinstance(row, ValueError):
                    raise row
                fields = _named(row) if isinstance(row, dict) else {"messages": row}
                request = _request(fields)
                item = _item(request, _response(fields))
                unsent.update(name for name in _UNSENT if request.get(name) not in (None, "auto"))
                yield item

    questions = gathered(source, items(), left_out, sample)
    notes = list(questions.notes)
    if unsent:
        notes.append(
            f"The log sets {', '.join(sorted(unsent))}. Settings belong to a model and not to a"
            " panel: give them to `nerfconsole add`, with --temperature or --extra-body."
        )
    if any(item.grader == "tool" for item in questions.items):
        notes.append(
            "A tool call is right when its name and arguments equal the logged ones. If they are"
            " free text, such as a search query, pass --open to watch only for change."
        )
    return replace(questions, notes=tuple(notes))


def _named(row: _Fields) -> dict[str, Any]:
    return {column_name(key): value for key, value in row.items()}


def _inner(fields: _Fields, names: Iterable[str]) -> _Fields | None:
    values = (unpacked(fields[name]) for name in names if name in fields)
    return next((value for value in values if isinstance(value, dict)), None)


def _request(fields: _Fields) -> _Fields:
    inner = None if "messages" in fields else _inner(fields, _REQUESTS)
    return _request(inner) if inner else fields


def _response(fields: _Fields) -> list[Any]:
    """The messages of the reply that was logged beside a request. An error has none."""
    if isinstance(choices := fields.get("choices"), list) and choices:
        return _response(choices[0]) if isinstance(choices[0], dict) else []
    if fields.get("role") == "assistant":
        return [fields]
    if isinstance(output := fields.get("output"), list):
        return output
    inner = _inner(fields, _RESPONSES)
    return _response(inner) if inner else []


def _item(request: _Fields, response: list[Any]) -> Item:
    asked = request.get("messages") or request.get("input")
    if not asked:
        raise ValueError("it holds no messages")
    if request.get("previous_response_id"):
        raise ValueError("its earlier turns are on the vendor's server (previous_response_id)")
    listed = unpacked(asked)
    if isinstance(asked, str) and not is_chat(listed):
        turns = [Message("user", text_of(asked, "the input"))]
    else:
        turns = turns_of(as_list(listed))
    if system := joined_text(request.get("system") or request.get("instructions")):
        turns.insert(0, Message("system", system))
    replied = turns_of(response)
    while not response and turns and turns[-1].role == "assistant":
        replied.insert(0, turns.pop())
    tools = tools_of(request.get("tools") or request.get("functions"))
    calls = [call for turn in replied for call in turn.tool_calls]
    return own_item(askable(turns), tools, "tool", call_target(calls, tools) if calls else "")
