"""promptfoo's Nunjucks templates, filled in by Jinja's sandbox, whose syntax is nearly the same."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import count
from typing import Any, NoReturn

from jinja2 import Template, TemplateSyntaxError, Undefined, meta, nodes, pass_context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from nerfconsole.panels.own_items import MAX_QUESTION_CHARACTERS
from nerfconsole.tables.objects import parse_json
from nerfconsole.tables.source import column_name, quoted

_LARGEST_FACTOR = 10_000
_MOST_STEPS = 100_000  # turns of loops and calls, in filling one template


class EndlessTemplateError(Exception):
    """A template ran too long. The file is refused, as each further test would take as long."""


class _Unset(Undefined):
    """It may be tested in an `if`. To print it would freeze a prompt with a hole in it."""

    def __str__(self) -> NoReturn:
        raise ValueError(f"the variable {quoted(self._undefined_name)} is not set")


class _Nunjucks(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        numbers = all(isinstance(side, int | float) for side in (left, right))
        if not numbers or (operator == "**" and max(abs(left), abs(right)) > _LARGEST_FACTOR):
            raise ValueError(f"a template's `{operator}` takes small numbers only")
        return super().call_binop(context, operator, left, right)

    def call(self, context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        _step(context)
        return super().call(context, function, *args, **kwargs)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """As in JavaScript, `order.items` is a field, and `list.length` a count."""
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        if attribute == "length" and isinstance(obj, list | str):
            return len(obj)
        return super().getattr(obj, attribute)


def _step(context: Any) -> None:
    if next(context["_steps"]) > _MOST_STEPS:
        raise EndlessTemplateError(f"a template's loops take over {_MOST_STEPS:,} steps")


@pass_context
def _looped(context: Any, entries: Any, pairs: bool) -> Iterator[Any]:
    """In Nunjucks, a loop with two variables takes an object's keys and values."""
    for entry in entries.items() if pairs and isinstance(entries, dict) else entries:
        _step(context)
        yield entry


def _bounded(value: Any) -> Any:
    if isinstance(value, str | list) and len(value) > MAX_QUESTION_CHARACTERS:
        raise ValueError(f"a template comes to over {MAX_QUESTION_CHARACTERS:,} characters")
    return value


def _dumped(value: Any, indent: int | None = None) -> str:
    separators = None if indent else (",", ":")
    return json.dumps(value, ensure_ascii=False, indent=indent, separators=separators, default=str)


def _spelled(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bool | list | dict):
        return _dumped(value)
    return "" if value is None else str(value)


_ENVIRONMENT = _Nunjucks(undefined=_Unset, finalize=_spelled, keep_trailing_newline=True)
_ENVIRONMENT.globals = {"range": _ENVIRONMENT.globals["range"]}
_ENVIRONMENT.filters |= {
    "dump": _dumped,
    "load": parse_json,
    "_looped": _looped,
    "_bounded": _bounded,
}


@lru_cache(maxsize=256)
def _compiled(text: str) -> tuple[Template, set[str]]:
    tree = _ENVIRONMENT.parse(text)
    for loop in tree.find_all(nodes.For):
        pairs = nodes.Const(isinstance(loop.target, nodes.Tuple))
        loop.iter = nodes.Filter(loop.iter, "_looped", [pairs], [], None, None)
    for assignment in tree.find_all(nodes.Assign):
        assignment.node = nodes.Filter(assignment.node, "_bounded", [], [], None, None)
    tree.set_environment(_ENVIRONMENT)
    return _ENVIRONMENT.from_string(tree), meta.find_undeclared_variables(tree)


def filled(value: Any, variables: Mapping[str, Any]) -> Any:
    """Every text in `value`, filled in. Raises ValueError with the cause as a phrase."""
    if isinstance(value, list):
        return [filled(inner, variables) for inner in value]
    if isinstance(value, dict):
        return {key: filled(inner, variables) for key, inner in value.items()}
    if not isinstance(value, str) or not any(mark in value for mark in ("{{", "{%", "{#")):
        return value
    try:
        return _rendered(value, variables)
    except (ValueError, EndlessTemplateError):
        raise
    except TemplateSyntaxError as error:
        raise ValueError(f"line {error.lineno} of a template is wrong: {error.message}") from None
    except Exception as error:  # a template's expressions can raise anything
        raise ValueError(f"a template cannot be filled in: {error}") from None


def _rendered(text: str, variables: Mapping[str, Any]) -> str:
    template, names = _compiled(text)
    if "env" in names and "env" not in variables:
        raise ValueError("a template reads `env`, and the environment is never put in a panel")
    # A table's headers arrive normalised.
    known = {name: variables[column_name(name)] for name in names if column_name(name) in variables}
    parts, size = [], 0
    for part in template.generate({**known, **variables, "_steps": count()}):
        if (size := size + len(part)) > MAX_QUESTION_CHARACTERS:
            raise ValueError(f"a template comes to over {MAX_QUESTION_CHARACTERS:,} characters")
        parts.append(part)
    return "".join(parts)
