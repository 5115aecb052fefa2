"""Finds agents' logs, and streams what is new in them into the store."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import msgspec
import zstandard
from msgspec import Struct

from nerfconsole.agent_logs import claude_code, codex
from nerfconsole.agent_logs.reader import LogFormat, hashed
from nerfconsole.errors import InputError
from nerfconsole.records import Progress
from nerfconsole.store.agent_logs import LogEvent, add_log_events, bookmarks
from nerfconsole.store.connection import Store

FORMATS = {module.FORMAT.agent: module.FORMAT for module in (claude_code, codex)}

_LONGEST_LINE = 16_000_000
_BATCH_LINES = 20_000
_SUFFIXES = (".jsonl", ".jsonl.zst")


class Bookmark(Struct):
    """How far one file has been read."""

    size: int = 0
    changed_ns: int = 0
    offset: int = 0  # the end of its last whole line
    head: int | None = None  # the hash of its first line, which tells if it was rewritten
    agent: str | None = None
    state: dict[str, Any] = {}
    skipped: int = 0
    is_cut: bool = False  # it ends in part of a line, which is read again when the file grows


class Sources(Struct, frozen=True):
    keys: list[int]
    skipped: int  # lines


def read_new(store: Store, path: Path | None, progress: Progress | None = None) -> Sources:
    """Reads `path`, or else each agent's own folder. What their deleted files held is kept."""
    roots = [path] if path else [_agent_home(log_format) for log_format in FORMATS.values()]
    sources = {hashed(root.resolve()): root for root in roots}
    marks = {
        (source, file): msgspec.json.decode(mark, type=Bookmark)
        for source in sources
        for file, mark in bookmarks(store, source).items()
    }
    changed = []
    for source, root in sources.items():
        for file in _log_files(root):
            with suppress(FileNotFoundError):  # the agent has just deleted it
                key, now = hashed(os.path.relpath(file, root)), file.stat()
                mark = marks.setdefault((source, key), Bookmark())
                if (mark.size, mark.changed_ns) != (now.st_size, now.st_mtime_ns):
                    changed.append((now.st_mtime_ns, now.st_size, source, key, file))
    done, total = 0, sum(size for _, size, *_ in changed)
    # A commit for each file would take as long as parsing it, so one covers many files.
    unsaved: list[tuple[int, LogEvent]] = []
    finished: dict[tuple[int, int], Bookmark] = {}
    for changed_ns, size, source, key, file in sorted(changed):
        with suppress(FileNotFoundError), file.open("rb", buffering=2**20) as raw:
            mark = marks[source, key] = _still_valid(marks[source, key], file, size)
            for events in _batches(raw, file, mark):
                unsaved += ((source, event) for event in events)
                if len(unsaved) >= _BATCH_LINES:
                    add_log_events(store, unsaved, finished)
                    unsaved, finished = [], {}
                if progress:
                    progress(done + min(raw.tell(), size), total, "bytes read")
            mark.size, mark.changed_ns = size, changed_ns
            finished[source, key] = mark
        done += size
    if changed:
        add_log_events(store, unsaved, finished)
    if not any(mark.agent for mark in marks.values()):
        raise _nothing_in(roots, chosen=path is not None)
    return Sources(list(sources), sum(mark.skipped + mark.is_cut for mark in marks.values()))


def _agent_home(log_format: LogFormat) -> Path:
    return Path(os.environ.get(log_format.variable) or Path.home() / log_format.home)


def _log_files(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
        return
    # An agent's own folder also holds files that are no logs, such as a history of prompts.
    known = [root / name for log_format in FORMATS.values() for name in log_format.folders]
    for folder in [folder for folder in known if folder.is_dir()] or [root]:
        for parent, _, names in os.walk(folder):
            yield from (Path(parent, name) for name in names if name.lower().endswith(_SUFFIXES))


def _nothing_in(roots: list[Path], *, chosen: bool) -> InputError:
    places = " or ".join(
        f"{root}{'' if root.exists() else ' (which does not exist)'}" for root in roots
    )
    step = "Give a folder of .jsonl logs, or one of them."
    if not chosen:
        variables = " or ".join(log_format.variable for log_format in FORMATS.values())
        step = f"Give their folder as PATH, or set {variables}."
    return InputError(f"No log of {' or '.join(FORMATS)} is in {places}.\n{step}")


def _is_packed(file: Path) -> bool:
    return file.suffix.lower() == ".zst"


def _still_valid(mark: Bookmark, file: Path, size: int) -> Bookmark:
    """A log only grows. Any other change means reading it again, which adds nothing twice."""
    if mark.offset and size >= mark.size and not _is_packed(file):
        with file.open("rb") as stream:
            if mark.head == hashed(stream.readline(_LONGEST_LINE)):
                return mark
    return Bookmark()


def _batches(raw: IO[bytes], file: Path, mark: Bookmark) -> Iterator[list[LogEvent]]:
    """Moves the bookmark on as it goes."""
    events: list[LogEvent] = []
    log_format, lines = FORMATS.get(mark.agent or ""), 0
    with _unpacked(raw, file, mark) as stream:
        for line in _lines(stream, mark):
            try:
                log_format = log_format or _format_of(line, mark)
                if log_format and (event := log_format.read(line, mark.state)):
                    events.append(event)
            except (ValueError, RecursionError, OverflowError):
                mark.is_cut = not line.endswith(b"\n")
                mark.skipped += not mark.is_cut
            if (lines := lines + 1) % _BATCH_LINES == 0:
                yield events
                events = []
    yield events


@contextmanager
def _unpacked(raw: IO[bytes], file: Path, mark: Bookmark) -> Iterator[IO[bytes]]:
    if not _is_packed(file):
        raw.seek(mark.offset)
        yield raw
        return
    try:
        unpacker = zstandard.ZstdDecompressor().stream_reader(
            raw, read_across_frames=True, closefd=False
        )
        yield io.BufferedReader(unpacker)
    except zstandard.ZstdError:
        mark.skipped += 1


def _lines(stream: IO[bytes], mark: Bookmark) -> Iterator[bytes]:
    mark.is_cut = in_huge_line = False
    while line := stream.readline(_LONGEST_LINE):
        if not mark.offset:
            mark.head = hashed(line)
        is_whole, is_huge = line.endswith(b"\n"), len(line) == _LONGEST_LINE
        if is_huge or in_huge_line:
            mark.skipped += not in_huge_line
            in_huge_line = not is_whole
        elif not line.isspace():
            yield line.removeprefix(b"\xef\xbb\xbf")
        if is_whole or in_huge_line:
            mark.offset += len(line)


def _format_of(line: bytes, mark: Bookmark) -> LogFormat | None:
    """None for a row, such as a summary, that does not tell."""
    row = msgspec.json.decode(line, type=dict)
    log_format = next((own for own in FORMATS.values() if own.claims(row)), None)
    if log_format is None and "type" not in row:
        raise ValueError("a row in no known format")
    mark.agent = log_format.agent if log_format else None
    return log_format
