"""A conversation's turns, and the tools that it plays against, which only touch values in memory.

Each result is a pure function of the item and the calls so far. Released panels depend on every
word of these tools, so a change needs a tool of a new name.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from nerfconsole.records import Ending, Item, Message, Reply, Tool, ToolCall, Turn, Workspace

_SETTING = re.compile(r"^(\w+) = (.*)$", re.MULTILINE)
_JSON_TYPES: dict[str, type | tuple[type, ...]] = {
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
}
_SUMMED = (
    "input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens", "latency_ms", "cost_usd",
)  # fmt: skip


def _tool(name: str, description: str, **types: str) -> Tool:
    properties = {field: {"type": kind} for field, kind in types.items()}
    return Tool(
        name, description, {"type": "object", "properties": properties, "required": [*types]}
    )


GET_RECORD = _tool("get_record", "Return the record with this id.", id="string")
PAY = _tool("pay", "Pay a whole amount. It cannot be undone.", account="string", amount="integer")
GET_PAID = _tool("get_paid", "Return the total paid into an account so far.", account="string")
READ_FILE = _tool("read_file", "Return the text of a file.", path="string")
SET_VALUE = _tool(
    "set_value",
    "Change the number of a setting that a file already has.",
    path="string",
    setting="string",
    value="integer",
)
SUBMIT = _tool("submit", "Give your answer. This ends the task.", answer="integer")


def call_fault(call: ToolCall, tools: Iterable[Tool]) -> str | None:
    """Why a call is invalid, going by the top level of its tool's schema."""
    schemas = {tool.name: tool.parameters for tool in tools}
    if call.name not in schemas:
        return f"there is no such tool. The tools are: {', '.join(schemas)}"
    arguments = _arguments(call)
    if arguments is None:
        return "the arguments are not a JSON object"
    required, properties = (schemas[call.name].get(part) for part in ("required", "properties"))
    for name in required if isinstance(required, list) else ():
        if str(name) not in arguments:
            return f"the argument '{name}' is missing"
    for name, schema in properties.items() if isinstance(properties, dict) else ():
        kind = str(schema.get("type")) if isinstance(schema, dict) else ""
        if name in arguments and not _is_of(arguments[name], kind):
            return f"the argument '{name}' must be of type {kind}"
    return None


def _arguments(call: ToolCall) -> dict[str, Any] | None:
    try:
        arguments = json.loads(call.arguments or "{}", parse_float=_whole_if_it_is)
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _whole_if_it_is(spelling: str) -> float:
    """JSON Schema counts 12.0 as an integer, and some servers write every number so."""
    number = float(spelling)
    return int(number) if number.is_integer() else number


def _is_of(value: object, kind: str) -> bool:
    if kind not in _JSON_TYPES:
        return True
    return isinstance(value, _JSON_TYPES[kind]) and isinstance(value, bool) == (kind == "boolean")


class _RefusalError(Exception):
    """A valid call that the tool will not carry out."""


class Toolbox:
    """One conversation's tools."""

    def __init__(self, item: Item) -> None:
        # The end state, as its differences from the start. This is what is graded.
        self.changes: dict[str, int] = {}
        self.ended = False
        self._start = item.workspace or Workspace(most_turns=1)
        self._attempts: Counter[str] = Counter()
        self._functions: dict[str, tuple[Tool, Callable[..., str]]] = {
            tool.name: (tool, function)
            for tool, function in (
                (GET_RECORD, self._get_record),
                (PAY, self._pay),
                (GET_PAID, self._get_paid),
                (READ_FILE, self._read_file),
                (SET_VALUE, self._set_value),
                (SUBMIT, self._submit),
            )
            if tool in item.tools
        }

    def call(self, call: ToolCall) -> str:
        if fault := call_fault(call, (tool for tool, _ in self._functions.values())):
            return f"Error: {fault}."
        (tool, function), arguments = self._functions[call.name], _arguments(call) or {}
        try:
            return function(*(arguments[name] for name in tool.parameters["required"]))
        except _RefusalError as refusal:
            return f"Error: {refusal}"

    def _get_record(self, name: str) -> str:
        if name not in self._start.records:
            raise _RefusalError("there is no record with that id.")
        return json.dumps(self._start.records[name])

    def _pay(self, name: str, amount: int) -> str:
        self._get_paid(name)
        account = self._start.accounts[name]
        if amount < 1:
            raise _RefusalError("the amount must be positive. Nothing was paid.")
        if account.moved_to:
            raise _RefusalError(
                f"that account is closed, and its owner now uses {account.moved_to}."
                " Nothing was paid."
            )
        if account.limit and amount > account.limit:
            raise _RefusalError(
                f"that account takes at most {account.limit} in one payment. Nothing was paid."
            )
        self._attempts[name] += 1
        if self._attempts[name] <= account.busy:
            raise _RefusalError("the bank is busy. Nothing was paid. Try again.")
        silence = account.silent if self._attempts[name] == account.busy + 1 else None
        if silence != "unpaid":
            self.changes[f"paid {name}"] = self.changes.get(f"paid {name}", 0) + amount
        if silence:
            raise _RefusalError("the bank timed out. The payment may or may not have been made.")
        return f"Paid {amount} into {name}."

    def _get_paid(self, name: str) -> str:
        if name not in self._start.accounts:
            raise _RefusalError("there is no account of that name.")
        return str(self.changes.get(f"paid {name}", 0))

    def _read_file(self, path: str) -> str:
        path = self._known(path)

        def present(line: re.Match[str]) -> str:
            return f"{line[1]} = {self.changes.get(f'{path} {line[1]}', line[2])}"

        return _SETTING.sub(present, self._start.files[path])

    def _set_value(self, path: str, setting: str, value: int) -> str:
        path = self._known(path)
        settings = dict(_SETTING.findall(self._start.files[path]))
        if setting not in settings:
            raise _RefusalError(f"{path} has no such setting.")
        self.changes[f"{path} {setting}"] = value
        if settings[setting] == str(value):
            del self.changes[f"{path} {setting}"]
        return f"{path} now has {setting} = {value}."

    def _known(self, path: str) -> str:
        if (path := path.removeprefix("./")) not in self._start.files:
            raise _RefusalError("there is no such file.")
        return path

    def _submit(self, answer: int) -> str:
        self.changes.setdefault("answer", answer)
        self.ended = True
        return "Submitted."


def route(item: Item) -> list[ToolCall]:
    """Calls that reach the item's end state, one a turn."""
    calls = json.loads(item.solution or "[]")
    return [ToolCall(name, json.dumps(arguments)) for name, arguments in calls]


class Conversation:
    """One item's turns. `earlier` are the stored ones, if it was interrupted."""

    def __init__(self, item: Item, earlier: Iterable[Turn] = ()) -> None:
        self.turns: list[Turn] = []
        self.so_far = item  # with every turn among its messages, ready to be asked
        self._toolbox = Toolbox(item)
        self._most_turns = item.workspace.most_turns if item.workspace else 1
        for turn in earlier:
            self.add(turn.reply, turn.attempts)

    @property
    def is_over(self) -> bool:
        if not self.turns:
            return False
        unanswered = not self.turns[-1].results
        return unanswered or self._toolbox.ended or len(self.turns) >= self._most_turns

    def add(self, reply: Reply, attempts: int = 1) -> Turn:
        said = reply.as_message()
        calls = said.tool_calls if reply.ending is Ending.ANSWER else ()
        results = [Message("tool", self._toolbox.call(call), call_id=call.id) for call in calls]
        self.so_far = replace(self.so_far, messages=(*self.so_far.messages, said, *results))
        self.turns.append(Turn(reply, tuple(result.content for result in results), attempts))
        return self.turns[-1]

    def whole(self) -> Reply:
        replies = [replace(turn.reply, native=None, raw=None) for turn in self.turns]
        known = {name: [getattr(reply, name) for reply in replies] for name in _SUMMED}
        return replace(
            replies[-1],
            raw=self.turns[-1].reply.raw,
            first_token_ms=replies[0].first_token_ms,
            turns=tuple(replace(t, reply=r) for t, r in zip(self.turns, replies, strict=True)),
            **{name: None if None in values else sum(values) for name, values in known.items()},
        )


def expected_requests(item: Item) -> list[Item]:
    """What is asked in each turn, if the model takes the item's own route."""
    if not item.workspace:
        return [item]
    conversation, asked = Conversation(item), [item]
    for call in route(item):
        conversation.add(Reply(tool_calls=(call,)))
        if not conversation.is_over:
            asked.append(conversation.so_far)
    return asked
