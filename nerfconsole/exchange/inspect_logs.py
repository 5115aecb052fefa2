"""Reads Inspect's .eval and .json logs. The tasks that one command ran on one model are one run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from nerfconsole.errors import InputError
from nerfconsole.exchange.incoming import (
    IncomingRun,
    IncomingSeries,
    Intake,
    ReadOptions,
    Samples,
    ending_of,
    folded,
)
from nerfconsole.panels.freeze import content_hash
from nerfconsole.providers.wire import table
from nerfconsole.records import Ending, RunStatus
from nerfconsole.store.format import stamp
from nerfconsole.tables.archive import Archive, open_archive
from nerfconsole.tables.objects import json_document
from nerfconsole.tables.source import Source, quoted
from nerfconsole.tables.times import parse_time

_MISFIT = "Inspect's logs are not like this ({}). Copy the log again."
_Count = Annotated[int, Meta(ge=0, le=10**9)]
# What shapes a reply. The rest is transport, or may hold a key.
_GENERATION = (
    "max_tokens", "temperature", "top_p", "top_k", "reasoning_effort", "reasoning_tokens",
    "effort", "system_message",
)  # fmt: skip
_WORDS = {
    **dict.fromkeys(("c", "yes", "true"), 1.0),
    **dict.fromkeys(("i", "n", "no", "false"), 0.0),
    "p": 0.5,
}
_LONGEST_ERROR = 2_000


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
def _open_log(path: Path) -> Iterator[tuple[Header, Iterator[LogSample]]]:
    if path.suffix.lower() == ".json":
        source = Source.of(path)
        document = json_document(source)
        header = source.record(document, Header, _MISFIT)
        samples = enumerate(source.record(document.get("samples") or [], list[Any], _MISFIT), 1)
        yield header, (source.record(sample, LogSample, _MISFIT, row) for row, sample in samples)
        return
    with open_archive(path) as archive:
        if (name := header_name(archive)) is None:
            raise InputError(f"{path}: it has no header, so it is not an Inspect log. Check it.")
        names = (n for n in archive.names if n.startswith("samples/") and n.endswith(".json"))
        header = archive.member(name).record(json_document(archive.member(name)), Header, _MISFIT)
        members = map(archive.member, names)
        yield (
            header,
            (member.record(json_document(member), LogSample, _MISFIT) for member in members),
        )


def read_inspect(paths: Sequence[Path], options: ReadOptions, intake: Intake) -> Samples:
    commands: dict[tuple[str, str, int], dict[Path, Header]] = defaultdict(dict)
    copies: set[str] = set()
    for path in paths:
        with _open_log(path) as (header, _):
            spec = header.eval
        if (identity := f"{spec.run_id} {spec.task_id} {spec.created}") in copies:
            continue  # the same log in the other format
        copies.add(identity)
        # One command may run a task twice, with other arguments; those are separate runs.
        turn = 0
        command = spec.run_id or str(path)
        while any(h.eval.task == spec.task for h in commands[command, spec.model, turn].values()):
            turn += 1
        commands[command, spec.model, turn][path] = header
    for (_, _, turn), logs in commands.items():
        run = intake.add_run(_run(logs, turn, options))
        for path in logs:
            yield from _samples(path, options, run, intake)
        if run.status is RunStatus.PARTIAL:
            intake.notices[run.file] = f"{run.file} did not finish; the samples it has were read."


def _run(logs: dict[Path, Header], turn: int, options: ReadOptions) -> IncomingRun:
    path, first = next(iter(logs.items()))
    spec, headers = first.eval, logs.values()
    generation = table(first.plan.get("config")) | spec.model_generate_config
    tasks = sorted(f"{header.eval.task} {header.eval.task_version}" for header in headers)
    settings = {
        "source": "Inspect",
        "model_id": spec.model,
        "tasks": tasks,
        **{name.removesuffix("_message"): generation.get(name) for name in _GENERATION},
        "scorer": options.metric,
        "variant": turn or None,
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    finished = all(header.status == "success" for header in headers)
    ends = [_time(path, end) for header in headers if (end := header.stats.get("completed_at"))]
    label = spec.task_id or spec.created
    identity = ["inspect", spec.run_id or label, spec.model, turn, options.metric]
    return IncomingRun(
        model=spec.model,
        series=IncomingSeries(key=content_hash(settings), settings=settings),
        file=str(path),
        uid="/".join(str(part) for part in identity if part),
        label=label,
        tasks=frozenset(header.eval.task for header in headers),
        started_at=min(_time(path, header.eval.created) for header in headers),
        ended_at=max(ends, default=None),
        status=RunStatus.COMPLETE if finished else RunStatus.PARTIAL,
        planned=0 if finished else sum(_planned(header, options) for header in headers),
    )


def _planned(header: Header, options: ReadOptions) -> int:
    dataset = header.eval.dataset
    ids, epochs = dataset.get("sample_ids"), header.eval.config.get("epochs")
    items = len(ids) if isinstance(ids, list) else dataset.get("samples")
    counts = [n if isinstance(n, int) and 0 < n < 10**8 else 1 for n in (items, epochs)]
    return counts[0] * (1 if options.epoch else counts[1])


def _time(path: Path, value: object) -> datetime:
    try:
        return parse_time(value)
    except ValueError:
        raise InputError(f"{path}: {quoted(value)} is not a time. Copy the log again.") from None


def _samples(path: Path, options: ReadOptions, run: IncomingRun, intake: Intake) -> Samples:
    scorer = _Scorer(path, options.metric, intake)
    with _open_log(path) as (header, samples):
        task, count = header.eval.task, 0
        for count, sample in enumerate(samples, 1):
            if options.epoch in (None, sample.epoch):
                item = f"{task}/{sample.id}"
                target = (
                    sample.target if isinstance(sample.target, str) else "\n".join(sample.target)
                )
                intake.add_item(run.series, item, task, _question(sample), target)
                time = stamp(_time(path, sample.completed_at)) if sample.completed_at else None
                fields = {"item": item, "repeat": sample.epoch - 1, "probe": task, "time": time}
                yield run, count, fields | _reply(sample) | scorer.grade(sample)
    if not count:
        intake.notices[f"empty {path}"] = f"{path} holds no samples."


def _question(sample: LogSample) -> str:
    if isinstance(sample.input, str):
        return _resolved(sample.input, sample)
    return _content(sample.input[-1], sample, "text") if sample.input else ""


def _resolved(text: str, sample: LogSample) -> str:
    """Inspect keeps long texts once, and refers to them."""
    attached = text.startswith("attachment://")
    return sample.attachments.get(text.removeprefix("attachment://"), text) if attached else text


def _content(message: LogMessage, sample: LogSample, kind: str) -> str:
    if isinstance(message.content, str):
        return _resolved(message.content, sample) if kind == "text" else ""
    parts = (getattr(part, kind) for part in message.content if part.type == kind)
    return "\n".join(_resolved(part, sample) for part in parts)


def _ending(sample: LogSample) -> Ending:
    output = sample.output or InspectOutput()
    limit = table(sample.limit).get("type")
    if sample.error or output.error or limit in ("time", "working", "operator"):
        return Ending.FAILED
    if limit in ("token", "context"):
        return Ending.TRUNCATED
    if not output.choices:
        return Ending.ANSWER
    choice = output.choices[0]
    parts = [] if isinstance(choice.message.content, str) else choice.message.content
    if table(choice.stop_details).get("type") == "refusal" or any(p.refusal for p in parts):
        return Ending.REFUSED
    return ending_of(choice.stop_reason)


def _reply(sample: LogSample) -> dict[str, Any]:
    output = sample.output or InspectOutput()
    choice = output.choices[0] if output.choices else None
    usage = output.usage
    cached = (
        (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0) if usage else 0
    )
    error = table(sample.error).get("message") or output.error
    return {
        "ending": str(_ending(sample)),
        "text": _content(choice.message, sample, "text") if choice else None,
        "reasoning": (_content(choice.message, sample, "reasoning") or None) if choice else None,
        "stop_reason": choice.stop_reason if choice else None,
        "input_tokens": usage.input_tokens + cached if usage else None,
        "cached_tokens": usage.input_tokens_cache_read if usage else None,
        "output_tokens": usage.output_tokens if usage else None,
        "reasoning_tokens": usage.reasoning_tokens if usage else None,
        "latency_ms": None if output.time is None else 1000 * output.time,
        "served_model": output.model if choice else None,
        "request_id": output.response_id,
        "error": str(error)[:_LONGEST_ERROR] if error else None,
    }


class _Scorer:
    """Reads one scorer throughout a log: the one asked for, or else the first."""

    def __init__(self, path: Path, name: str | None, intake: Intake) -> None:
        self._path, self._name, self._intake = path, name, intake

    def grade(self, sample: LogSample) -> dict[str, Any]:
        ending = _ending(sample)
        if ending is not Ending.ANSWER:
            return {"outcome": "error" if ending is Ending.FAILED else str(ending), "answer": None}
        value, answer = self._score(sample)
        if value is None:
            return {"outcome": "error", "answer": None, "error": "Inspect did not score it."}
        credit = self._credit(value, sample)
        if 0 < credit < 1:
            self._intake.notices["partial"] = "Samples with partial credit count as wrong."
        wrong = "unparsed" if value == "N" else "wrong"
        return {"outcome": "correct" if credit == 1 else wrong, "answer": answer}

    def _score(self, sample: LogSample) -> tuple[Any, str | None]:
        scores = {}
        for name, score in (sample.scores or {}).items():
            values = score.value if isinstance(score.value, dict) else {"": score.value}
            for key, value in values.items():
                scores[f"{name}.{key}" if key else name] = value, score.answer
        if not scores:
            return None, None
        if self._name is None:
            self._name, *others = scores
            if others:
                self._intake.notices["scores"] = (
                    f"Scored by {self._name}. --metric chooses: {', '.join(others[:6])}."
                )
        if self._name not in scores:
            raise InputError(
                f"{self._path}: sample {quoted(sample.id)} has no score named"
                f" {quoted(self._name)}.\nPass --metric with one of {', '.join(list(scores)[:10])}."
            )
        return scores[self._name]

    def _credit(self, value: object, sample: LogSample) -> float:
        credit = value
        if isinstance(value, str):
            plain = value.isascii() and value.replace(".", "", 1).isdecimal()
            credit = float(value) if plain else _WORDS.get(folded(value))
        if not isinstance(credit, int | float) or not 0 <= credit <= 1:
            raise InputError(
                f"{self._path}: sample {quoted(sample.id)} scores {quoted(value)}, which is neither"
                " right nor wrong.\nPass --metric with a scorer that gives C and I, or 1 and 0."
            )
        return credit
