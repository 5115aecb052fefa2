"""The `assert` grader: promptfoo's deterministic assertions, each as strict as it is there.

A target is a JSON list of assertions in promptfoo's own form, all of which must hold.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from nerfconsole.graders import conversation, extraction, patterns, refusals
from nerfconsole.providers.wire import as_json
from nerfconsole.records import Grade, Item, Reply
from nerfconsole.text import one_line

_LONGEST_COMPARED = 2_000  # characters; an edit distance takes their square
_MOST_STARTS = 200  # places at which JSON is looked for
_DEFAULT_DISTANCE = 5


class Assertion(Struct, frozen=True, omit_defaults=True):
    type: str
    value: Any = None
    threshold: float | None = None
    weight: float = 1
    members: "tuple[Assertion, ...]" = msgspec.field(default=(), name="assert")

    @property
    def kind(self) -> str:
        return self.type.removeprefix("not-")

    def __str__(self) -> str:
        if self.members:
            return f"{self.threshold or 1:.0%} of ({'; '.join(map(str, self.members))})"
        value = self.value if isinstance(self.value, str) else as_json(self.value)
        return self.type if self.value is None else f"{self.type}: {value}"


class _Output(Struct):
    text: str  # tool calls are spelled as JSON, as promptfoo shows them to its assertions
    item: Item
    reply: Reply


def _whole_json(text: str) -> list[Any]:
    try:
        return [msgspec.json.decode(text)]
    except (ValueError, RecursionError, msgspec.DecodeError):
        return []


def _embedded_json(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    for _, opener in zip(range(_MOST_STARTS), re.finditer(r"[{\[]", text), strict=False):
        try:
            if opener.start() >= end:
                value, end = decoder.raw_decode(text, opener.start())
                yield value
        except (ValueError, RecursionError):
            continue


def _fits(value: Any, schema: Any) -> bool:
    if schema is None:
        return True
    from jsonschema import Draft7Validator, ValidationError, validators
    from referencing import Registry

    def pattern(_validator: Any, wanted: str, text: Any, _schema: Any) -> Iterator[Any]:
        if isinstance(text, str) and not patterns.search(wanted, text):
            yield ValidationError("no match")

    # A pattern gets the regex grader's time limit, and the empty registry fetches no `$ref`.
    validator = validators.extend(Draft7Validator, {"pattern": pattern})  # type: ignore[no-untyped-call]
    return bool(validator(schema, registry=Registry()).is_valid(value))


def _is_near(output: _Output, assertion: Assertion) -> bool:
    most = _DEFAULT_DISTANCE if assertion.threshold is None else assertion.threshold
    if abs(len(output.text) - len(assertion.value)) > min(most, _LONGEST_COMPARED):
        return False
    distances = list(range(len(assertion.value) + 1))
    for row, said in enumerate(output.text, 1):
        above, distances = distances, [row]
        for place, wanted in enumerate(assertion.value):
            swap = above[place] + (said != wanted)
            distances.append(min(swap, above[place + 1] + 1, distances[-1] + 1))
    return distances[-1] <= most


def _has_word_count(output: _Output, assertion: Assertion) -> bool:
    words, wanted = len(output.text.split()), assertion.value
    if isinstance(wanted, dict):
        return bool(wanted.get("min", 0) <= words <= wanted.get("max", words))
    return bool(words == wanted)


def _calls_tools(output: _Output, assertion: Assertion) -> bool:
    called, wanted = {call.name for call in output.reply.tool_calls}, set(assertion.value)
    least = 1 if assertion.threshold is None else assertion.threshold
    return 2 * len(called & wanted) / (len(called) + len(wanted)) >= least


def _has_valid_calls(output: _Output, _assertion: Assertion) -> bool:
    reply = output.reply
    return bool(reply.tool_calls) and not conversation.invalid_call(output.item, reply)


def _enough_hold(output: _Output, assertion: Assertion) -> bool:
    held = sum(member.weight for member in assertion.members if _holds(output, member))
    least = 1 if assertion.threshold is None else assertion.threshold
    return held / sum(member.weight for member in assertion.members) >= least


_Texts = list[str]
_Schema = dict[str, Any] | None
# Each kind's type of value, and its test.
KINDS: dict[str, tuple[Any, Callable[[_Output, Assertion], bool]]] = {
    "equals": (
        str | dict[str, Any] | list[Any],
        lambda o, a: (
            o.text == a.value.strip()
            if isinstance(a.value, str)
            else _whole_json(o.text) == [a.value]
        ),
    ),
    "contains": (str, lambda o, a: a.value in o.text),
    "icontains": (str, lambda o, a: a.value.lower() in o.text.lower()),
    "contains-all": (_Texts, lambda o, a: all(v in o.text for v in a.value)),
    "contains-any": (_Texts, lambda o, a: any(v in o.text for v in a.value)),
    "icontains-all": (_Texts, lambda o, a: all(v.lower() in o.text.lower() for v in a.value)),
    "icontains-any": (_Texts, lambda o, a: any(v.lower() in o.text.lower() for v in a.value)),
    "starts-with": (str, lambda o, a: o.text.startswith(a.value)),
    "regex": (str, lambda o, a: patterns.search(a.value, o.text) is not None),
    "levenshtein": (str, _is_near),
    "word-count": (int | dict[str, int], _has_word_count),
    "is-json": (_Schema, lambda o, a: any(_fits(v, a.value) for v in _whole_json(o.text))),
    "contains-json": (_Schema, lambda o, a: any(_fits(v, a.value) for v in _embedded_json(o.text))),
    "is-refusal": (None, lambda o, _: refusals.refuses(o.text, has_answer=False)),
    "tool-call-f1": (_Texts, _calls_tools),
    "is-valid-openai-tools-call": (None, _has_valid_calls),
    "is-valid-openai-function-call": (None, _has_valid_calls),
    "is-valid-function-call": (None, _has_valid_calls),
    "assert-set": (None, _enough_hold),
}


def _holds(output: _Output, assertion: Assertion) -> bool:
    return KINDS[assertion.kind][1](output, assertion) == (assertion.kind == assertion.type)


def grade_assertions(item: Item, reply: Reply) -> Grade:
    calls = [
        {"type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in reply.tool_calls
    ]
    output = _Output(as_json(calls) if calls else reply.text, item, reply)
    if not output.text:  # it would pass every `not-` assertion
        return extraction.UNPARSED
    try:
        failed = next((a for a in assertions_in(item.target) if not _holds(output, a)), None)
    except Exception:  # a regex ran out of time, or jsonschema met a `$ref` that it cannot follow
        return extraction.UNPARSED
    return extraction.graded(
        not failed, f"failing {failed}" if failed else "passing every assertion"
    )


def assertions_in(target: str) -> list[Assertion]:
    return msgspec.json.decode(target, type=list[Assertion])


def check_target(target: str) -> None:
    try:
        assertions = assertions_in(target)
    except (msgspec.DecodeError, RecursionError):
        assertions = []
    if not assertions:
        raise ValueError('the target is not a list such as [{"type": "contains", "value": "a"}]')
    for assertion in assertions:
        _check(assertion)


def _check(assertion: Assertion) -> None:
    kind, value = assertion.kind, assertion.value
    if kind not in KINDS:
        raise ValueError(f"'{one_line(kind, 40)}' is not an assertion that can be checked")
    try:
        msgspec.convert(value, KINDS[kind][0])
    except msgspec.ValidationError as error:
        raise ValueError(f"the value of `{assertion.type}` is wrong ({error})") from None
    if value in ("", []) and kind != "equals":
        raise ValueError(f"the value of `{assertion.type}` is empty")
    if kind == "regex":
        patterns.check_regex(value)
    elif kind == "levenshtein" and len(value) > _LONGEST_COMPARED:
        raise ValueError(f"the value of `levenshtein` is over {_LONGEST_COMPARED:,} characters")
    elif kind.endswith("-json") and value is not None:
        _check_schema(value)
    for member in assertion.members:
        _check(member)


def _check_schema(schema: dict[str, Any]) -> None:
    from jsonschema import Draft7Validator, SchemaError

    try:
        Draft7Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"the JSON schema is not valid ({one_line(error.message, 80)})") from None
    if re.search(r'"\$ref":"[^#]', as_json(schema)):
        raise ValueError("the JSON schema has a `$ref` to another document, which is not fetched")
