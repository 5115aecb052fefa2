"""Makes SIGTERM and SIGHUP stop a command as Ctrl+C does, so that a run is left resumable."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    known = [getattr(signal, name) for name in names if hasattr(signal, name)]
    taken = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]  # nohup

    def stop(*_: object) -> None:
        for number in taken:  # systemd sends both, and the second must not cut the first short
            signal.signal(number, signal.SIG_IGN)
        if asyncio := sys.modules.get("asyncio"):
            with suppress(RuntimeError):  # between two steps of the loop, if one is running
                asyncio.get_running_loop().call_soon_threadsafe(_interrupt)
                return
        _interrupt()

    for number in taken:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _interrupt() -> None:
    raise KeyboardInterrupt
