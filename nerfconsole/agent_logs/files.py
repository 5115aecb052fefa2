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

from nerfconsole import __version__
from nerfconsole.agent_logs import claude_code, codex, gemini_cli, opencode
from nerfconsole.agent_logs.reader import Found, LogFormat, hashed
from nerfconsole.errors import InputError
from nerfconsole.records import Progress
from nerfconsole.store.agent_logs import LogEvent, Reading, add_log_events, bookmarks, foreign_rows
from nerfconsole.store.connection import Store
from nerfconsole.store.status_line import STATUS_LINE_SOURCE

FORMATS = {
    module.FORMAT.agent: module.FORMAT for module in (claude_code, codex, gemini_cli, opencode)
}

_LONGEST_LINE = 16_000_000
_BATCH_LINES = 20_000
_SUFFIXES = (".jsonl", ".jsonl.zst")
_DATABASES = {Path(own.inside).name: own for own in FORMATS.values() if own.query}
_LATE_COMMIT_MS = 60_000  # a row may be committed after one with a later time


class NoLogsError(InputError):
    pass


class Bookmark(Struct):
    """How far one file has been read."""

    version: str = ""  # of nerfconsole. Another one reads the file again, and may find more in it
    size: int = 0
    changed_ns: int = 0
    offset: int = 0  # the end of its last whole line, or the time of a database's latest row
    head: int | None = None  # the hash of its first line, which tells if it was rewritten
    agent: str | None = None
    state: dict[str, Any] = {}
    skipped: int = 0
    is_cut: bool = False  # it ends in part of a line, which is read again when the file grows


class Sources(Struct, frozen=True):
    keys: list[int]
    skipped: int  # lines
    unread: int  # files that are locked or damaged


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
            with suppress(OSError):  # the agent has just deleted it
                key, (changed_ns, size) = hashed(os.path.relpath(file, root)), _version(file)
                mark = marks.setdefault((source, key), Bookmark())
                if (mark.version, mark.size, mark.changed_ns) != (__version__, size, changed_ns):
                    changed.append((changed_ns, size, source, key, file))
    done, total = 0, sum(size for _, size, *_ in changed)
    # A commit for each file would take as long as parsing it, so one covers many files.
    unsaved: list[tuple[int, LogEvent | Reading]] = []
    finished: dict[tuple[int, int], Bookmark] = {}
    unread = 0
    for changed_ns, size, source, key, file in sorted(changed):
        try:
            mark = marks[source, key] = _still_valid(marks[source, key], file, size)
            for events, place in _batches(file, mark):
                unsaved += ((source, event) for event in events)
                if len(unsaved) >= _BATCH_LINES:
                    add_log_events(store, unsaved, finished)
                    unsaved, finished = [], {}
                if progress:
                    progress(done + min(place, size), total, "bytes read")
            mark.size, mark.changed_ns = size, changed_ns
            finished[source, key] = mark
        except OSError as error:  # it is tried again next time
            unread += not isinstance(error, FileNotFoundError)
        done += size
    if changed:
        add_log_events(store, unsaved, finished)
    if not (unread or any(mark.agent for mark in marks.values())):
        raise _nothing_in(roots, chosen=path is not None)
    keys = [*sources] if path else [*sources, STATUS_LINE_SOURCE]
    return Sources(keys, sum(mark.skipped + mark.is_cut for mark in marks.values()), unread)


def has_logs() -> bool:
    """Whether any agent's folder exists. Nothing in it is read."""
    return any(_agent_home(log_format).exists() for log_format in FORMATS.values())


def _agent_home(log_format: LogFormat) -> Path:
    home = os.environ.get(log_format.variable) or Path.home() / log_format.home
    return Path(home, log_format.inside)


def _version(file: Path) -> tuple[int, int]:
    """When it changed, and its size. A database's latest writes are in a file beside it."""
    log = Path(f"{file}-wal") if file.suffix == ".db" else None
    parts = [file.stat(), log.stat()] if log and log.exists() else [file.stat()]
    return max(part.st_mtime_ns for part in parts), sum(part.st_size for part in parts)


def _log_files(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
        return
    # An agent's own folder also holds files that are no logs, such as a history of prompts.
    known = [root / name for log_format in FORMATS.values() for name in log_format.folders]
    for folder in [folder for folder in known if folder.is_dir()] or [root]:
        for parent, _, names in os.walk(folder):
            logs = (n for n in names if n.lower().endswith(_SUFFIXES) or n in _DATABASES)
            yield from (Path(parent, name) for name in logs)


def _nothing_in(roots: list[Path], *, chosen: bool) -> NoLogsError:
    places = " or ".join(
        f"{root}{'' if root.exists() else ' (which does not exist)'}" for root in roots
    )
    *others, last = FORMATS
    step = "Give a folder of .jsonl logs, or one of them."
    if not chosen:
        variables = " or ".join(log_format.variable for log_format in FORMATS.values())
        step = f"Give their folder as PATH, or set {variables}."
    return NoLogsError(f"No log of {', '.join(others)} or {last} is in {places}.\n{step}")


def _is_packed(file: Path) -> bool:
    return file.suffix.lower() == ".zst"


def _still_valid(mark: Bookmark, file: Path, size: int) -> Bookmark:
    """A log only grows. Any other change means reading it again, which adds nothing twice."""
    if mark.version != __version__:
        return Bookmark(__version__)
    if file.suffix == ".db":
        return mark
    if mark.offset and size >= mark.size and not _is_packed(file):
        with file.open("rb") as stream:
            if mark.head == hashed(stream.readline(_LONGEST_LINE)):
                return mark
    return Bookmark(__version__)


def _batches(file: Path, mark: Bookmark) -> Iterator[tuple[Found, int]]:
    """Each with the bytes read so far. Moves the bookmark on as it goes."""
    events: list[LogEvent | Reading] = []
    with file.open("rb", buffering=2**20) as raw, _unpacked(raw, file, mark) as stream:
        lines = _database_lines(file, mark) if file.suffix == ".db" else _lines(stream, mark)
        for number, line in enumerate(lines, 1):
            # A last line with no end is read again, so it must leave the state as it was.
            is_whole = line.endswith(b"\n")
            try:
                if log_format := FORMATS.get(mark.agent or "") or _format_of(line, mark):
                    events += log_format.read(line, mark.state if is_whole else {**mark.state})
            except (ValueError, RecursionError, OverflowError):
                mark.is_cut = not is_whole
                mark.skipped += is_whole
            if number % _BATCH_LINES == 0:
                yield events, raw.tell()
                events = []
        yield events, raw.tell()


def _database_lines(file: Path, mark: Bookmark) -> Iterator[bytes]:
    """A database of any name is taken for the one kind that is known."""
    [log_format] = _DATABASES.values()
    mark.skipped = 0  # rows may be read again
    for time, line in foreign_rows(file, log_format.query or "", mark.offset - _LATE_COMMIT_MS):
        mark.agent, mark.offset = log_format.agent, max(mark.offset, time)
        yield f"{line}\n".encode()


@contextmanager
def _unpacked(raw: IO[bytes], file: Path, mark: Bookmark) -> Iterator[IO[bytes]]:
    if not _is_packed(file):
        raw.seek(0 if file.suffix == ".db" else mark.offset)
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
