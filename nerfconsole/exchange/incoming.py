"""What every reader gives the import: series and runs in memory, and a stream of samples."""

import unicodedata
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from nerfconsole.errors import InputError
from nerfconsole.exchange.manifest import BundledSeries, Note
from nerfconsole.graders.grading import pick_grader
from nerfconsole.records import Ending, Item, Message, Panel, RunStatus, Stop
from nerfconsole.store.format import stamp
from nerfconsole.tables.source import TableOptions

MAX_RUNS = 200_000
MAX_QUESTIONS = 100_000
MAX_QUESTION_CHARACTERS = 100_000_000
_NO_BUNDLE = BundledSeries(
    key="",
    panel=None,
    settings={},
    rule=None,
    grader_version=None,
    flags={},
    corrections={},
    runs=[],
)
_STOP_REASONS = {
    **dict.fromkeys(("length", "max_tokens", "model_length"), Ending.TRUNCATED),
    **dict.fromkeys(("content_filter", "refusal"), Ending.REFUSED),
}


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
    items: dict[str, Item] = {}  # the questions that came with the samples
    unplanned: bool = False  # its runs do not say how many samples they meant to take
    # Only a bundle has the rest.
    panel: Panel | None = None  # as it was made
    added_items: list[Item] = []  # those gained since, unless the export left out or altered them
    bundled: BundledSeries = _NO_BUNDLE


class IncomingRun(Struct, kw_only=True, eq=False):
    model: str | None
    series: IncomingSeries
    file: str
    row: int | None = None  # its first, for messages
    place: int = 0  # among the runs of its Intake
    uid: str | None = None  # None in a table that we did not write
    label: str = ""  # what such a table calls it
    tasks: frozenset[str] = frozenset()  # of a harness log
    started_at: datetime | None = None
    ended_at: datetime | None = None
    status: RunStatus = RunStatus.COMPLETE
    planned: int = 0
    error: str | None = None
    stopped_by: Stop | None = None
    version: str | None = None
    cli_version: str | None = None
    digest: str | None = None
    machine: str | None = None
    follow_up: dict[str, tuple[int, int]] = {}
    asked: str | None = None
    samples: int = 0  # how many, once all are staged
    items: int = 0

    @property
    def start(self) -> str:
        return stamp(self.started_at) if self.started_at else ""

    @property
    def identity(self) -> str:
        """The uid that it is stored under. Someone else's run has its start and its label."""
        return self.uid or self.start + (f"/{self.label}" if self.label else "")

    def mistake(self, cause: str) -> InputError:
        return InputError(f"{self.file}{f', row {self.row}' if self.row else ''}: {cause}")

    def check_time(self) -> None:
        """Refuses a run in the future, which would stay the latest. A day allows for any zone."""
        last = self.ended_at or self.started_at
        if last and last > datetime.now(UTC) + timedelta(days=1):
            raise self.mistake(f"its time, {last:%Y-%m-%d}, is in the future. Correct it.")


# Each sample's run, its row in the file, and its fields as the store names and spells them.
Samples = Iterator[tuple[IncomingRun, int, dict[str, Any]]]


class Intake:
    """All that a file says beside its samples. It is whole only once the last has been read."""

    def __init__(self) -> None:
        self.runs: list[IncomingRun] = []
        self.notes: list[Note] = []
        self.notices: dict[str, str] = {}  # one for each subject
        self._questions = self._characters = 0

    def add_run(self, run: IncomingRun) -> IncomingRun:
        if len(self.runs) == MAX_RUNS:
            raise run.mistake(
                f"a file may hold {MAX_RUNS:,} runs. Split it, or add a `run` column if each"
                " sample has a time of its own."
            )
        run.place = len(self.runs)
        self.runs.append(run)
        return run

    def add_item(
        self, series: IncomingSeries, item: str, probe: str, question: str, target: str
    ) -> None:
        if item in series.items:
            return
        self._questions += 1
        self._characters += len(question) + len(target)
        if self._questions <= MAX_QUESTIONS and self._characters <= MAX_QUESTION_CHARACTERS:
            series.items[item] = plain_item(item, probe, question, target)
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


def ending_of(stop_reason: str | None) -> Ending:
    return _STOP_REASONS.get((stop_reason or "").lower(), Ending.ANSWER)


def folded(word: str) -> str:
    """A name or keyword, whatever its letter case and however it was typed."""
    return unicodedata.normalize("NFKC", word).strip().rstrip(".").casefold()
