"""What the public functions share: the store, an event loop of their own, errors and warnings."""

import logging
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

from nerfconsole.config import Home, refuse_unknown
from nerfconsole.errors import NerfError, describe_os_error
from nerfconsole.store.connection import Store
from nerfconsole.text import printable

_Result = TypeVar("_Result")

_Arguments = ParamSpec("_Arguments")
_stop_asked: ContextVar[Future[None]] = ContextVar("stop_asked")
_log = logging.getLogger("nerfconsole")
_log.addHandler(logging.NullHandler())  # or Python would print warnings itself
# Debugging lines hold prompts and unredacted replies, so a caller's DEBUG must not turn them on.
_log.setLevel(_log.level or logging.WARNING)


@contextmanager
def open_store() -> Iterator[Store]:
    try:
        with Store(Home.find()) as store:
            yield store
    except OSError as error:
        raise NerfError(describe_os_error(error)) from error
    except NerfError as error:
        error.args = (printable(str(error)),)  # a traceback prints it, and it may quote a server
        raise


def wait_for(work: Coroutine[Any, Any, _Result]) -> _Result:
    """On another thread, since the caller's may be running a loop. Ctrl+C stops the work too."""
    import asyncio

    cancel = Future[Callable[[], object]]()

    async def cancellable() -> _Result:
        loop, task = asyncio.get_running_loop(), asyncio.create_task(work)
        cancel.set_result(lambda: loop.call_soon_threadsafe(task.cancel))
        return await task

    if stop := _stop_asked.get(None):
        stop.add_done_callback(lambda _: cancel.add_done_callback(_stop))
    with ThreadPoolExecutor(1, "nerfconsole") as thread:
        done = thread.submit(asyncio.run, cancellable())
        try:
            return done.result()
        finally:
            if not done.done():
                _stop(cancel)


def _stop(cancel: Future[Callable[[], object]]) -> None:
    with suppress(RuntimeError):  # its loop has closed meanwhile
        cancel.result()()


async def in_background(
    function: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result:
    """Await one of nerfconsole's functions. Cancelling it stops it, and keeps its samples."""
    import asyncio

    def call() -> _Result:
        _stop_asked.set(stop)
        return function(*args, **kwargs)

    stop = Future[None]()
    work = asyncio.ensure_future(asyncio.to_thread(call))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        stop.set_result(None)
        await asyncio.gather(work, return_exceptions=True)
        raise


def raise_or_return(failure: NerfError | None, result: _Result) -> _Result:
    if failure:
        failure.result = result
        raise failure
    return result


def warn(messages: Iterable[str]) -> None:
    for message in dict.fromkeys(messages):
        _log.warning("%s", printable(message))


def as_list(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def check_keywords(given: Mapping[str, object], flags: type) -> dict[str, Any]:
    """Python leaves the keywords of a TypedDict to type checkers."""
    refuse_unknown(given, list(flags.__annotations__))
    return dict(given)
