"""What every reader yields: runs and series in memory, and their samples in chunks."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

from nerfconsole.errors import InputError
from nerfconsole.exchange.manifest import Note
from nerfconsole.graders.grading import pick_grader
from nerfconsole.records import Adaptations, Item, Message, Panel, RunStatus
from nerfconsole.tables.source import TableOptions

MAX_RUNS = 200_000
MAX_QUESTIONS = 100_000
MAX_QUESTION_CHARACTERS = 100_000_000
UNKNOWN_MACHINE = "unknown-"  # how the stand-in begins, where a bundle of 0.1 names none
_CHUNK_SAMPLES = 50  # a log's replies can be long


class ReadOptions(TableOptions, frozen=True, kw_only=True):
    """What a file cannot say for itself."""

    dates: Literal["day-first", "month-first", "year-first"] | None = None
    decimal: Literal["point", "comma"] | None = None
    metric: str | None = None  # an lm-eval metric, or an Inspect scorer
    filter: str | None = None  # an lm-eval filter
    epoch: Annotated[int, Meta(ge=1)] | None = None  # one Inspect epoch alone


class IncomingSeries(Struct, kw_only=True, eq=False):
    key: str
    settings: dict[str, Any]
    panel_hash: str | None = None
    panel: Panel | None = None  # as a bundle carries it
    items: dict[str, Item] = {}  # the questions that came with the samples
    rule: dict[str, Any] | None = None
    grader_version: int | None = None
    adaptations: Adaptations | None = None
    flags: dict[str, str] = {}
    corrections: dict[str, str] = {}
    unplanned: bool = False  # its runs do not say how many samples they meant to take


class IncomingRun(Struct, kw_only=True, eq=False):
    model: str | None
    series: IncomingSeries
    file: str
    row: int | None = None  # its first, for messages
    uid: str | None = None  # None in a table that we did not write
    label: str = ""  # what such a table calls it
    tasks: frozenset[str] = frozenset()  # of a harness log
    started_at: datetime | None = None
    ended_at: datetime | None = None
    status: RunStatus = RunStatus.COMPLETE
    planned: int = 0
    error: str | None = None
    version: str | None = None
    cli_version: str | None = None
    digest: str | None = None
    machine: str | None = None
    accepted_at: datetime | None = None
    follow_up: dict[str, tuple[int, int]] = {}

    def mistake(self, cause: str) -> InputError:
        return InputError(f"{self.file}{f', row {self.row}' if self.row else ''}: {cause}")

    def check_time(self) -> None:
        """One run in the future would stay the latest for years. A day allows for any zone."""
        last = self.ended_at or self.started_at
        if last and last > datetime.now(UTC) + timedelta(days=1):
            raise self.mistake(f"its time, {last:%Y-%m-%d}, is in the future. Correct it.")


class Chunk(NamedTuple):
    runs: Sequence[int]  # each sample's place in Intake.runs
    rows: Sequence[int]
    columns: dict[str, Sequence[Any]]  # named and spelt as in the store; absent ones are unknown


class Intake:
    """Filled in while the chunks are read, and whole only after the last."""

    def __init__(self) -> None:
        self.runs: list[IncomingRun] = []
        self.notes: list[Note] = []
        self.notices: dict[str, str] = {}  # one for each subject
        self._questions = self._characters = 0

    def add_run(self, run: IncomingRun) -> int:
        if len(self.runs) == MAX_RUNS:
            raise run.mistake(
                f"a file may hold {MAX_RUNS:,} runs. Split it, or add a `run` column if each"
                " sample has a time of its own."
            )
        self.runs.append(run)
        return len(self.runs) - 1

    def add_item(self, series: IncomingSeries, item: Item) -> None:
        if item.id in series.items:
            return
        self._questions += 1
        self._characters += len(item.question) + len(item.target)
        if self._questions <= MAX_QUESTIONS and self._characters <= MAX_QUESTION_CHARACTERS:
            series.items[item.id] = item
        else:
            self.notices["questions"] = (
                "There are too many questions to keep the text of all; every sample was read."
            )


def plain_item(item: str, probe: str, question: str, target: str) -> Item:
    return Item(
        id=item,
        probe=probe,
        messages=(Message("user", question),) if question else (),
        grader=pick_grader(target),
        target=target,
        withheld="gpqa" in probe.lower(),  # its authors ask that it not be republished
    )


def folded(word: str) -> str:
    """A name or keyword, whatever its letter case and however it was typed."""
    return unicodedata.normalize("NFKC", word).strip().rstrip(".").casefold()


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def chunks(run: int, samples: Iterable[tuple[int, dict[str, Any]]]) -> Iterator[Chunk]:
    """Numbered samples of one run, all with the same fields."""
    remaining = iter(samples)
    while part := list(islice(remaining, _CHUNK_SAMPLES)):
        columns: dict[str, Any] = {
            name: [sample[name] for _, sample in part] for name in part[0][1]
        }
        yield Chunk([run] * len(part), [number for number, _ in part], columns)
