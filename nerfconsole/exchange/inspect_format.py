"""The parts of an Inspect log that we read, from a .eval archive or a .json document."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from nerfconsole.errors import InputError
from nerfconsole.tables.archive import Archive, open_archive
from nerfconsole.tables.objects import json_document
from nerfconsole.tables.source import Source
from nerfconsole.text import one_line

_Count = Annotated[int, Meta(ge=0, le=10**9)]
_Record = TypeVar("_Record")


class Part(Struct):
    type: str = "text"
    text: str = ""
    reasoning: str = ""
    refusal: bool | None = None


class LogMessage(Struct):
    role: str = "user"
    content: str | list[Part] = ""


class InspectChoice(Struct):
    message: LogMessage
    stop_reason: str | None = None
    stop_details: dict[str, Any] | None = None


class InspectUsage(Struct):
    input_tokens: _Count = 0
    output_tokens: _Count = 0
    input_tokens_cache_read: _Count | None = None
    input_tokens_cache_write: _Count | None = None
    reasoning_tokens: _Count | None = None


class InspectOutput(Struct):
    model: str | None = None
    choices: list[InspectChoice] = []
    usage: InspectUsage | None = None
    time: Annotated[float, Meta(ge=0, le=1e9)] | None = None  # seconds
    response_id: str | None = None
    error: str | None = None


class InspectScore(Struct):
    value: Any = None
    answer: str | None = None


class LogSample(Struct):
    id: int | str
    epoch: Annotated[int, Meta(ge=1, le=10**9)] = 1
    input: str | list[LogMessage] = ""
    target: str | list[str] = ""
    output: InspectOutput | None = None
    scores: dict[str, InspectScore] | None = None
    error: dict[str, Any] | None = None
    limit: dict[str, Any] | None = None
    completed_at: str | None = None
    attachments: dict[str, str] = {}


class Eval(Struct):
    task: str
    model: str
    created: str
    run_id: str = ""
    task_id: str = ""
    task_version: int | str = 0
    dataset: dict[str, Any] = {}
    config: dict[str, Any] = {}
    model_generate_config: dict[str, Any] = {}


class Header(Struct):
    eval: Eval
    status: str = "started"
    plan: dict[str, Any] = {}
    stats: dict[str, Any] = {}


class Log(NamedTuple):
    header: Header
    samples: Iterator[LogSample]


def is_log(path: Path) -> bool:
    """Whether a file is an Inspect log. A .json is told by how it begins, since it may be large."""
    if path.suffix.lower() != ".json":
        return path.suffix.lower() == ".eval"
    with suppress(InputError), Source.of(path).text() as stream:
        head = stream.read(20_000)
        return '"eval"' in head and '"task"' in head and '"created"' in head
    return False


def header_name(archive: Archive) -> str | None:
    """The member that describes a log's run. A killed run has only its journal's first entry."""
    return next((n for n in ("header.json", "_journal/start.json") if n in archive.names), None)


@contextmanager
def open_log(path: Path) -> Iterator[Log]:
    if path.suffix.lower() == ".json":
        source = Source.of(path)
        document = json_document(source)
        header = _converted(source, document, Header)
        samples = _converted(source, document.get("samples") or [], list[Any])
        yield Log(header, (_converted(source, s, LogSample, n) for n, s in enumerate(samples, 1)))
        return
    with open_archive(path) as archive:
        if (name := header_name(archive)) is None:
            raise InputError(f"{path}: it has no header, so it is not an Inspect log. Check it.")
        members = (n for n in archive.names if n.startswith("samples/") and n.endswith(".json"))
        yield Log(
            _member(archive.member(name), Header),
            (_member(archive.member(member), LogSample) for member in members),
        )


def _member(source: Source, kind: type[_Record]) -> _Record:
    return _converted(source, json_document(source), kind)


def _converted(
    source: Source, value: object, kind: type[_Record], row: int | None = None
) -> _Record:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise source.mistake(
            f"Inspect's logs are not like this ({one_line(str(error))}). Copy the log again.", row
        ) from None
