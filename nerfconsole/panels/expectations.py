"""promptfoo's assertions as people write them: which can be checked here, and why not the rest."""

import csv
import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from nerfconsole.graders.assertions import KINDS, Assertion
from nerfconsole.panels.fields import text_of, unpacked
from nerfconsole.tables.source import quoted

_CAUSES = {
    "runs code": "javascript|python|ruby|webhook|fn|eval|file",
    "needs a judge or another model": (
        "grade|[a-z]+-(?:rubric|eval|relevance|recall|faithfulness)|model-graded-[a-z]+|factuality"
        "|similar(?::(?:cosine|dot|euclidean))?|classifier|moderation|guardrails|select-best|pi"
    ),
    "is not about what the reply says": "latency|cost|perplexity(?:-score)?|finish-reason",
    "has no check here": "(?:is|contains)-(?:html|sql|xml)|rouge-[a-z]|bleu|gleu|meteor",
}
# In other letters, `Python: a language` is a plain value, but `Contains: x` is not.
_TYPES = "|".join([f"(?i:(?:not-)?(?:{'|'.join(KINDS)}))", *_CAUSES.values()])
_CELL = re.compile(
    rf"(?P<type>(?:not-)?(?:{_TYPES}))(?:\((?P<threshold>\d+(?:\.\d+)?)\))?(?::(?P<value>.*))?",
    re.DOTALL,
)
_COLUMN = re.compile(r"__expected_?\d*")
_CODE_FILE = re.compile(r"\.(?:py|[cm]?[jt]s|rb|sh|bash|pl)(?::[\w.]+)?\Z")


def is_code(reference: Any) -> bool:
    return isinstance(reference, str) and bool(_CODE_FILE.search(reference))


def expected_columns(fields: Iterable[str]) -> list[str]:
    return sorted(filter(_COLUMN.fullmatch, fields))


def expected_cells(fields: Mapping[str, Any]) -> list[str]:
    cells = (text_of(fields[name], "an assertion") for name in expected_columns(fields))
    return list(filter(None, cells))


def spelled_assertion(cell: str) -> dict[str, Any] | None:
    """What a cell such as `icontains: 30 days` spells. None for a plain value, such as `cost`."""
    match = _CELL.fullmatch(cell)
    if not match or not (match["value"] or match["threshold"] or "-" in cell):
        return None
    threshold = match["threshold"] and float(match["threshold"])
    value = match["value"] and match["value"].strip()
    return {"type": match["type"].lower(), "value": value, "threshold": threshold}


def cell_assertions(cells: Iterable[str]) -> list[dict[str, Any]]:
    return [spelled_assertion(cell) or {"type": "equals", "value": cell} for cell in cells]


def why_left_out(fields: Mapping[str, Any]) -> str | None:
    written, value = str(fields.get("type")), fields.get("value")
    kind = written.removeprefix("not-")
    if kind not in KINDS:
        causes = (cause for cause, kinds in _CAUSES.items() if re.fullmatch(kinds, kind))
        return f"{quoted(written)} {next(causes, 'has no check here')}"
    if fields.get("transform") or (is_code(value) and str(value).startswith("file://")):
        return f"{quoted(written)} runs code for its value or its `transform`"
    return None


def checkable_assertions(written: Iterable[Any]) -> tuple[list[Assertion], list[str]]:
    """The assertions that can be checked, and the cause for each other one. Raises ValueError."""
    kept, causes = [], []
    for fields in written:
        if not isinstance(fields, dict) or not isinstance(fields.get("type"), str):
            raise ValueError("an assertion has no `type`")
        if cause := why_left_out(fields):
            causes.append(cause)
        elif fields["type"] == "assert-set":
            members, lacking = checkable_assertions(fields.get("assert") or ())
            causes += lacking
            if fields.get("threshold") is None:
                kept += members
            elif lacking:
                causes.append("a `threshold` counts assertions that are not checked")
            elif members:
                kept.append(_assertion(fields | {"value": None, "assert": members}))
        elif fields.get("weight") != 0:  # one with no weight always passes
            kept.append(_assertion(fields | {"value": _value(fields["type"], fields.get("value"))}))
    return kept, causes


def _assertion(fields: dict[str, Any]) -> Assertion:
    try:
        return msgspec.convert(fields, Assertion, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"the assertion {quoted(fields['type'])} is wrong ({error})") from None


def _value(written: str, value: Any) -> Any:
    wanted = KINDS[written.removeprefix("not-")][0]
    if wanted is None or value is None:
        return None
    if wanted == list[str]:
        listed = value if isinstance(value, list) else _comma_separated(text_of(value, "a value"))
        return [_text(part) for part in listed]
    if written.endswith("-json"):
        return unpacked(value) or None
    if written.endswith("word-count") and str(value).isdecimal():
        return int(value)
    return value if isinstance(value, list | dict) else _text(value)


def _text(value: Any) -> str:
    """Spaces may be the point of a value, as in `not-contains: ' AI '`."""
    return value if isinstance(value, str) else text_of(value, "a value")


def _comma_separated(text: str) -> list[str]:
    parts = next(csv.reader([text.replace("\n", " ")], skipinitialspace=True))
    return [part.strip() for part in parts if part.strip()]


def as_target(assertions: list[Assertion]) -> str:
    return msgspec.json.encode(assertions, order="deterministic").decode() if assertions else ""
