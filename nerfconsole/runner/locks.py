"""One run of a model at a time. The system frees the lock when its process dies."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from nerfconsole.config import Home
from nerfconsole.errors import NerfError

_PATIENCE = 1.0  # seconds; `is_running` holds the lock for an instant, and must not refuse a run
_held: ContextVar[frozenset[Path]] = ContextVar("held", default=frozenset())


class AlreadyRunningError(NerfError):
    """Another process is running this model."""


@contextmanager
def model_lock(home: Home, name: str, patience: float = _PATIENCE) -> Iterator[None]:
    """Re-entrant within one task, so that work of many runs can hold it from first to last."""
    path = _file(home, name, "lock")
    if path in _held.get():
        yield
        return
    with _file_lock(path, patience) as won:
        if not won:
            raise AlreadyRunningError(
                f"{name} is already running. Wait for that run, or cancel it in the console."
            )
        take_cancel(home, name)  # meant for a run that had already ended
        before = _held.set(_held.get() | {path})
        try:
            yield
        finally:
            _held.reset(before)


def is_running(home: Home, name: str) -> bool:
    with _file_lock(_file(home, name, "lock"), 0) as won:
        return not won


async def wait_if_running(home: Home, name: str) -> None:
    """A lock's patience, spent without holding up the requests of other models."""
    from asyncio import sleep  # slow to import, and `status` needs only `is_running`

    if is_running(home, name):
        await sleep(_PATIENCE)


def cancel(home: Home, name: str) -> None:
    """Asks the model's run to stop. A file does this on every system, and can hit no other pid."""
    _file(home, name, "cancel").touch()


def take_cancel(home: Home, name: str) -> bool:
    """Whether a cancel was waiting."""
    try:
        _file(home, name, "cancel").unlink()
    except FileNotFoundError:
        return False
    return True


@contextmanager
def _file_lock(path: Path, patience: float) -> Iterator[bool]:
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    with suppress(Timeout):
        lock.acquire(timeout=patience)
    try:
        yield lock.is_locked
    finally:
        lock.release()


def _file(home: Home, name: str, suffix: str) -> Path:
    return home.folder("locks") / f"{hashlib.sha256(name.encode()).hexdigest()[:20]}.{suffix}"
