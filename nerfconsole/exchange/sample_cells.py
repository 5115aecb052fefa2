"""How each column of a samples table is parsed. A parser raises ValueError with the cause."""

import unicodedata
from collections.abc import Callable, Iterable, Set
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

import msgspec

from nerfconsole.exchange.incoming import ReadOptions, folded
from nerfconsole.graders.grading import USER_GRADERS
from nerfconsole.records import (
    SAMPLE_FIELDS,
    Ending,
    FaultKind,
    Outcome,
    RunStatus,
    Stop,
    ToolCall,
    Turn,
)
from nerfconsole.store.format import as_json
from nerfconsole.tables.cells import BOOLEANS, Shown, parse_number, shows_decimal_mark
from nerfconsole.tables.delimited import restored
from nerfconsole.tables.objects import parse_json
from nerfconsole.tables.source import Row, Source, quoted
from nerfconsole.tables.times import DATE_ORDERS, parse_time, possible_orders
from nerfconsole.text import printable

Parser = Callable[[Any], Any]

MAX_NAME_CHARACTERS = 1_000
_COUNTS = [name for name, kind in SAMPLE_FIELDS.items() if kind in (int, int | None)]
_MEASURES = [name for name, kind in SAMPLE_FIELDS.items() if kind == float | None]
_TEXTS = [name for name, kind in SAMPLE_FIELDS.items() if kind == str | None]
_TEXTS += [
    "question",
    "target",
    "reply",
    "digest",
    "run_error",
    "version",
    "cli_version",
    "machine",
]
_NAMES = ["item", "probe", "model", "series", "panel", "run", "run_uid"]
_TIMES = ["time", "sample_time", "run_ended_at"]
_RIGHT = "1 1.0 1,0 1.00 true t yes y correct right pass passed ja oui sí si ✓"
_WRONG = "0 0.0 0,0 0.00 false f no n wrong incorrect fail failed nein non ✗"

_remembered = lru_cache(maxsize=20_000, typed=True)


@_remembered
def name(value: object) -> str:
    """An id or a name, the same however it was padded or its accents were encoded."""
    spelt = "" if value is None else str(value)
    if len(spelt) > MAX_NAME_CHARACTERS:
        raise ValueError(f"is over {MAX_NAME_CHARACTERS:,} characters. Use a shorter one.")
    spelt = printable(unicodedata.normalize("NFC", spelt.strip()))
    whole = spelt.removesuffix(".0")  # a column with a gap comes out of pandas as floats
    return whole if whole.isdecimal() else spelt


def text(value: object) -> str:
    if isinstance(value, str | Shown):
        return value if isinstance(value, str) else value.text
    return "" if value is None else msgspec.json.encode(value, enc_hook=str).decode()


def _keyword(words: Iterable[str], others: dict[str, str] | None = None) -> Parser:
    """`others` gives more spellings, which messages do not list."""
    meanings = {str(word): str(word) for word in words}
    wanted, meanings = ", ".join(meanings), meanings | (others or {})

    @_remembered
    def parse(value: object) -> str | None:
        word = folded(name(value)).replace(" ", "_").replace("-", "_")
        if word and word not in meanings:
            raise ValueError(f"is not understood. Write one of {wanted}.")
        return meanings.get(word)

    return parse


def _json(kind: Any, example: str) -> Parser:
    """For a nested value, or JSON text that spells one."""

    def parse(value: object) -> str | None:
        try:
            nested = parse_json(value or "null") if isinstance(value, str) else value
            return as_json(msgspec.convert(nested, kind | None))
        except ValueError:
            raise ValueError(f"is not JSON such as {example}. Correct it.") from None

    return parse


_FIXED = {
    "outcome": _keyword(Outcome, {"incorrect": "wrong"}),
    "correct": _keyword(
        ["1", "0", "true", "false"],
        dict.fromkeys(_RIGHT.split(), "correct")
        | dict.fromkeys(_WRONG.split(), "wrong")
        | {word.casefold(): "correct" if true else "wrong" for word, true in BOOLEANS.items()},
    ),
    "grader": _keyword(USER_GRADERS),
    "ending": _keyword(Ending),
    "error_kind": _keyword(FaultKind),
    "run_stopped_by": _keyword(Stop),
    "run_status": _keyword(status for status in RunStatus if status is not RunStatus.RUNNING),
    "features": _json(dict[str, float | None], '{"style:words": 12}'),
    "logprobs": _json(dict[str, float | None], '{"Yes": -0.1}'),
    "tool_calls": _json(list[ToolCall], '[{"name": "f", "arguments": "{}"}]'),
    "turns": _json(list[Turn], '[{"reply": {"text": "Done."}}]'),
}
COLUMNS = frozenset((*_FIXED, *_COUNTS, *_MEASURES, *_TEXTS, *_NAMES, *_TIMES, "run_planned"))


class Spelling:
    """One file's way of writing dates and numbers. `reread` gives its rows, to decide a doubt."""

    def __init__(
        self,
        source: Source,
        options: ReadOptions,
        separator: str | None,
        reread: Callable[[], Iterable[Row]],
    ) -> None:
        self._source, self._options, self._reread = source, options, reread
        self._separator = separator
        self._proven_mark = cache(self._find_decimal_mark)
        self._date_orders = cache(self._find_date_orders)

    def parsers(self, *, ours: bool) -> dict[str, Parser]:
        """For each of COLUMNS. In a file that we wrote, names and texts are taken as they are."""
        texts: Parser = restored if ours and self._separator else text
        return {
            **dict.fromkeys(_TEXTS, texts),
            **dict.fromkeys(_NAMES, texts if ours else name),
            **dict.fromkeys(_TIMES, _remembered(self._time)),
            **dict.fromkeys([*_COUNTS, "run_planned"], _remembered(self._count)),
            **dict.fromkeys(_MEASURES, lambda value: parse_number(value, self._measure_mark)),
            **({} if ours else {"probe": _remembered(lambda value: folded(name(value)))}),
            **_FIXED,
        }

    def _count(self, value: object) -> int | None:
        # No count has a fraction, so 1,234 holds a thousands mark.
        number = parse_number(value, lambda seen: self._measure_mark(seen) or ".,".strip(seen))
        if number is not None and not number.is_integer():
            raise ValueError("is not a whole number. Correct it, or leave the cell empty.")
        return None if number is None else int(number)

    def _time(self, value: object) -> datetime | None:
        return parse_time(value, self._date_orders) if name(value) else None

    def _find_date_orders(self) -> Set[str]:
        """Those that fit every date in the file."""
        if self._options.dates:
            return {self._options.dates}
        orders: Set[str] = DATE_ORDERS
        witness, orders_of = "", _remembered(possible_orders)  # the row that last narrowed them
        for row in self._reread():
            value = row.cells.get("time")
            if not isinstance(value, str) or orders <= (fitting := orders_of(value)):
                continue
            told = f"row {row.number} has {quoted(value)}, which is {' or '.join(sorted(fitting))}"
            if orders.isdisjoint(fitting):
                raise self._source.mistake(
                    f"{witness}, but {told}.\nWrite every date the same way."
                )
            orders, witness = orders & fitting, told
        return orders

    def _measure_mark(self, seen: str) -> str | None:
        if self._options.decimal:
            return "." if self._options.decimal == "point" else ","
        return self._proven_mark() or ("." if seen == "." and self._separator != ";" else None)

    def _find_decimal_mark(self) -> str | None:
        """What the first rows that prove anything prove, unless they disagree."""
        proven, proofs = set[str](), 0
        for row in self._reread():
            proven |= shows_decimal_mark(map(row.cells.get, _COUNTS + _MEASURES))
            if (proofs := proofs + bool(proven)) == 500:
                break
        return proven.pop() if len(proven) == 1 else None
