"""Runs a program with a deadline and a size limit, and leaves none of its children behind."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from nerfconsole.providers.base import too_slow
from nerfconsole.providers.reply_builder import MAX_BODY_BYTES, too_large

_LINGER_SECONDS = 1  # for the pipes to drain after the program has exited


class Output(Struct, frozen=True):
    status: int
    stdout: bytes
    stderr: bytes
    telemetry: tuple[dict[str, Any], ...] = ()  # events that it wrote to a file


class _Collector(asyncio.SubprocessProtocol):
    """Tells an exit from the closing of the pipes, which a grandchild can hold open."""

    def __init__(self) -> None:
        self.streams = {1: bytearray(), 2: bytearray()}
        self.overflowed = False
        self.done = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        if len(self.streams[fd]) + len(data) > MAX_BODY_BYTES:
            self.overflowed = True
            self.done.set()
        elif isinstance(data, bytes):
            self.streams[fd] += data

    def process_exited(self) -> None:
        self.done.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def run_program(
    arguments: Sequence[str],
    stdin: bytes,
    *,
    folder: Path,
    environment: Mapping[str, str],
    seconds: float,
) -> Output:
    """No shell is involved. Raises OSError if it cannot start, and Fault at either limit."""
    transport, collector = await asyncio.get_running_loop().subprocess_exec(
        _Collector, *arguments, cwd=folder, env=environment, **_own_group()
    )
    try:
        pipe: Any = transport.get_pipe_transport(0)
        pipe.write(stdin)
        pipe.close()
        await asyncio.wait_for(collector.done.wait(), seconds)
    except TimeoutError:
        raise too_slow(seconds) from None
    finally:
        _end_tree(transport.get_pid(), running=transport.get_returncode() is None)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(collector.drained.wait(), _LINGER_SECONDS)
        finally:
            transport.close()
    if collector.overflowed:
        raise too_large()
    stdout, stderr = map(bytes, collector.streams.values())
    return Output(transport.get_returncode() or 0, stdout, stderr)


def _own_group() -> dict[str, Any]:
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    return {"start_new_session": True}


def _end_tree(pid: int, *, running: bool) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of zombies
            os.killpg(pid, signal.SIGKILL)
    elif running:  # Windows has no group to signal, and reuses the id of a process that has ended
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(
                ["taskkill", "/F", "/T", "/PID", str(pid)],
                capture_output=True,
                timeout=10,
                creationflags=subprocess.CREATE_NO_WINDOW,
            )
