"""Gathers what a file asks, within a panel's limits, and keeps account of what is left out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from msgspec import Struct, to_builtins

from nerfconsole.graders.grading import check_item
from nerfconsole.panels.freeze import content_hash
from nerfconsole.records import Constraints, Item, Message, Tool
from nerfconsole.tables.source import Row, Source
from nerfconsole.text import counted, one_line

MAX_ITEMS = 50_000
MAX_PANEL_CHARACTERS = 100_000_000
MAX_QUESTION_CHARACTERS = 4_000_000
DEFAULT_PROBE = "questions"
_MOST_CAUSES = 20
_PLACES_NAMED = 5


class Questions(Struct, frozen=True):
    items: tuple[Item, ...]
    notes: tuple[str, ...]  # each choice that was made for the user


class _Sized(Protocol):
    @property
    def characters(self) -> int: ...


_Entry = TypeVar("_Entry", bound=_Sized)


def question_id(messages: Sequence[Message], *more: object) -> str:
    """An item's id, from what it asks alone: neither order nor a mended target renames it."""
    asked: list[object] = [(message.role, message.content) for message in messages]
    calls = [message.tool_calls for message in messages if message.tool_calls]
    return f"q-{content_hash(asked + to_builtins([*calls, *filter(None, more)]))[:10]}"


def own_item(
    messages: tuple[Message, ...],
    tools: tuple[Tool, ...] = (),
    grader: str = "",
    target: str = "",
    constraints: Constraints | None = None,
) -> Item:
    """A user's item, which is open unless it has a target. Raises ValueError with the cause."""
    item = Item(
        # Two tests may make different assertions of one prompt.
        id=question_id(messages, tools, grader == "assert" and target, constraints),
        probe=DEFAULT_PROBE,
        messages=messages,
        tools=tools,
        constraints=constraints,
        grader=grader if target else "open",
        target=target,
    )
    if item.characters > MAX_QUESTION_CHARACTERS:
        raise ValueError(f"the prompt is over {MAX_QUESTION_CHARACTERS:,} characters")
    check_item(item)
    return item


def within_limits(source: Source, entries: Iterable[_Entry]) -> Iterator[_Entry]:
    characters = 0
    for count, entry in enumerate(entries, 1):
        characters += entry.characters
        if count > MAX_ITEMS or characters > MAX_PANEL_CHARACTERS:
            raise source.mistake(
                f"a panel may hold {MAX_ITEMS:,} questions and {MAX_PANEL_CHARACTERS:,} characters."
                "\nTake a sample that fits, as with --sample 100."
            )
        yield entry


def sampled(entries: Iterable[_Entry], size: int, key: Callable[[_Entry], str]) -> list[_Entry]:
    """The distinct entries whose keys, which are hashes, sort first.

    Each is as likely as any other, the rows' order makes no difference, and few more are held.
    """
    kept: dict[str, _Entry] = {}

    def lowest() -> dict[str, _Entry]:
        return {name: kept[name] for name in sorted(kept)[:size]}

    for entry in entries:
        kept.setdefault(key(entry), entry)
        if len(kept) > size * 1.2:
            kept = lowest()
    return list(lowest().values())


class LeftOut:
    """Places in a file by the cause for which they are not used, in a bounded space."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._places: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, place: str, cause: str) -> None:
        cause = one_line(cause, 300).rstrip(".")
        if cause not in self._counts and len(self._counts) >= _MOST_CAUSES:
            cause = "other causes"
        places = self._places[cause]
        if place not in places:
            self._counts[cause] += 1
            if len(places) < _PLACES_NAMED:
                places.append(place)

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            self.add(place, str(error))

    def lines(self) -> list[str]:
        lines = []
        for cause, count in self._counts.items():
            more = f" and {count - _PLACES_NAMED:,} more" if count > _PLACES_NAMED else ""
            lines.append(f"{', '.join(self._places[cause])}{more}: {cause}.")
        return lines

    def notes(self, heading: str = "Left out") -> list[str]:
        return [f"{heading} {line}" for line in self.lines()]


def gathered(
    source: Source, items: Iterable[Item], left_out: LeftOut, sample: int | None
) -> Questions:
    """The distinct items of a file that a program wrote, with notes on what was left out."""
    read, kept = 0, dict[str, Item]()

    def unseen() -> Iterator[Item]:
        nonlocal read
        for item in items:
            read += 1
            if item.id not in kept:
                yield item

    chosen = sampled(unseen(), sample, lambda item: item.id) if sample else unseen()
    for item in within_limits(source, chosen):
        kept[item.id] = item
    if not kept:
        causes = left_out.lines() or ["It holds no prompts."]
        raise source.mistake(
            "\n".join(["nothing in it can be used, so no panel was made.", *causes])
        )
    notes = left_out.notes()
    if read > len(kept) == sample:
        notes.insert(0, sample_note(len(kept), read))
    elif read > len(kept):
        notes.insert(
            0, f"Prompts that repeat an earlier one, and are kept once: {read - len(kept):,}."
        )
    return Questions(tuple(kept.values()), tuple(notes))


def gathered_rows(
    source: Source, rows: Iterable[Row], item_of: Callable[[Any], Item | None], sample: int | None
) -> Questions:
    """An item from each row. One that is a ValueError, or raises one, is named and left out."""
    left_out = LeftOut()

    def items() -> Iterator[Item]:
        for row in rows:
            with left_out.at(f"row {row.number}"):
                if isinstance(row.cells, ValueError):
                    raise row.cells
                if item := item_of(row.cells):
                    yield item

    return gathered(source, items(), left_out, sample)


def sample_note(size: int, read: int) -> str:
    return f"Took a sample of {size:,} from {counted(read, 'prompt')}."
