"""Makes an item of each logged chat or request, with the assistant's last turn as its reference."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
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
from nerfconsole.panels.own_items import Questions, gathered_rows, own_item
from nerfconsole.records import Constraints, Item, Message, Tool
from nerfconsole.tables.source import Row, Source, column_name, quoted

# Where batch files, proxies and people's own loggers put the parts of an exchange.
_REQUESTS = ("request", "request_body", "body", "params", "kwargs")
_SETTINGS = ("model_parameters", "optional_params", "invocation_params", "options_json")
_RESPONSES = ("response", "response_body", "result", "body", "message", "completion", "output")
LOG_COLUMNS = ("request", "request_body")
_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_UNSENT = (
    "temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty", "logit_bias",
    "parallel_tool_calls", "reasoning_effort", "thinking", "verbosity",
)  # fmt: skip
# The steps of a Langfuse trace that are not requests to a model.
_OTHER_STEPS = (
    "SPAN", "EVENT", "TOOL", "AGENT", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL",
)  # fmt: skip

_Fields = Mapping[str, Any]


def is_logged(row: Any) -> bool:
    if not isinstance(row, dict):
        return is_chat(row)
    row = _named(row)
    request = _request(row)
    if "messages" in request or is_chat(unpacked(request.get("input"))) or _is_llm_row(row):
        return True
    # A request to the Responses API may be a plain `input`, as a table's question may.
    traced = row.get("type") in ("GENERATION", *_OTHER_STEPS)
    signs = request is not row or "model" in row or isinstance(row.get("output"), list) or traced
    return "input" in request and signs


def read_log(source: Source, rows: Iterable[Row], sample: int | None) -> Questions:
    unsent, conversations = set[str](), dict[str, _Fields]()

    def item(row: Any) -> Item:
        fields = _named(row) if isinstance(row, dict) else {"messages": row}
        if fields.get("type") in _OTHER_STEPS:
            raise ValueError("it is a step of a trace that asks no model")
        if _is_llm_row(fields):
            fields = _llm_exchange(fields, conversations)
        request = {**(_inner(fields, _SETTINGS) or {}), **_request(fields)}
        unsent.update(name for name in _UNSENT if request.get(name) is not None)
        return _item(request, _response(fields))

    questions = gathered_rows(source, rows, item, sample)
    notes = list(questions.notes)
    if unsent:
        notes.append(
            f"The log sets {', '.join(sorted(unsent))}. These belong to a model and not to a"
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
    if "messages" in fields:
        return fields
    traced = _inner(fields, ["input"]) or {}
    inner = traced if "messages" in traced else _inner(fields, _REQUESTS)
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
    if request.get("type") == "GENERATION" and not (isinstance(listed, str) or is_chat(listed)):
        raise ValueError("its input is JSON of another shape than a chat")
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
    target = call_target(calls, tools) if calls else ""
    return own_item(askable(turns), tools, "tool", target, constraints_of(request, tools))


def constraints_of(request: _Fields, tools: tuple[Tool, ...]) -> Constraints | None:
    """What a request in any of the three shapes demands of its reply. Raises ValueError."""
    choice = unpacked(request.get("tool_choice") or request.get("function_call")) if tools else None
    forced = None
    if isinstance(choice, dict):
        forced = (_inner(choice, ["function"]) or choice).get("name")
        choice = "required" if forced else choice.get("type")
    if forced and all(tool.name != forced for tool in tools):
        raise ValueError(f"it forces a call of {quoted(forced)}, which is not among its tools")
    holder = _inner(request, ["text", "output_config"]) or {}
    form = _inner(request, ["response_format", "output_format"]) or _inner(holder, ["format"]) or {}
    declared = _inner(form, ["json_schema"]) or form
    schema = {name: declared[name] for name in ("name", "schema", "strict") if name in declared}
    fields = {
        "tool_choice": None if choice == "auto" else "required" if choice == "any" else choice,
        "forced_tool": forced,
        "json": form.get("type") in ("json_object", "json_schema"),
        "json_schema": {"name": "reply"} | schema if "schema" in schema else None,
        "max_tokens": next(filter(None, map(request.get, _CAPS)), None),
        "stop": as_list(request.get("stop") or request.get("stop_sequences") or None),
    }
    try:
        constraints = msgspec.convert(fields, Constraints, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"a setting cannot be sent again ({error})") from None
    return None if constraints == Constraints() else constraints


def _is_llm_row(fields: _Fields) -> bool:
    return fields.keys() >= {"conversation_id", "prompt", "response", "system"}


def _llm_exchange(row: _Fields, conversations: dict[str, _Fields]) -> dict[str, Any]:
    """A row of `llm logs --json` holds one turn; its conversation's earlier rows hold the rest."""
    earlier = conversations.pop(key := str(row["conversation_id"]), {})
    # A conversation is named after the start of its first prompt.
    name = str(row.get("conversation_name") or "").removesuffix("…")
    if not earlier and not " ".join(str(row["prompt"]).split()).startswith(name.strip()):
        raise ValueError("its earlier turns are missing or left out (see `llm logs -n 0 --json`)")
    if any(map(row.get, ("attachments", "prompt_fragments", "system_fragments"))):
        raise ValueError("it has attachments or fragments, which cannot be sent again")
    results = (result for result in as_list(row.get("tool_results")) if isinstance(result, dict))
    messages = [
        *earlier.get("messages", ()),
        *({"role": "tool", "content": result.get("output")} for result in results),
        *([{"role": "user", "content": row["prompt"]}] if row["prompt"] else []),
        {"role": "assistant", "content": row["response"], "tool_calls": row.get("tool_calls")},
    ]
    schema = row.get("schema_json")
    conversations[key] = exchange = {
        "messages": messages,
        "system": row["system"] or earlier.get("system"),
        "tools": row.get("tools"),
        "response_format": schema and {"type": "json_schema", "schema": schema},
        "options_json": row.get("options_json"),
    }
    return exchange
