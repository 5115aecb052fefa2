import json
import os
import re
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from nerfconsole.store.status_line import glance
from nerfconsole.text import one_line

_AGENT = "Claude Code"
_QUOTA_MINUTES = {"five_hour": 300, "seven_day": 10_080}
_INPUT_SECONDS = 0.2  # a shell or tmux may leave stdin open, and write nothing
_LONGEST_INPUT = 1_000_000
_WIDTH = 80
_MISSHAPEN = (ValueError, LookupError, TypeError, OverflowError, RecursionError)


@click.command()
def command() -> None:
    """Print one short line if an agent or a watched model needs a look, and nothing otherwise.

    It is for a shell prompt, tmux or Claude Code's status line. From Claude Code's input it keeps
    the size of the context window and the quota used. It always exits with 0.
    """
    folder = _data_folder()
    agents, models = glance(folder / "nerfconsole.db", list(_readings(_input())))
    watched = _watched(folder / "config.toml") if models else {}
    parts = [f"{one_line(name, 24)} {state}" for name, state in models if name in watched]
    parts += [f"{agent}: {warning}" for agent, warning in agents]
    if parts:
        shown = max(
            1, sum(len(" · ".join(parts[: n + 1])) <= _WIDTH - 6 for n in range(len(parts)))
        )
        more = f" +{len(parts) - shown}" if shown < len(parts) else ""
        click.echo(f"⚑ {_inert(one_line(' · '.join(parts[:shown]), _WIDTH - 6))}{more}")


def _data_folder() -> Path:
    """As `Home.find` has it. Importing the config would take longer than all the rest."""
    if chosen := os.environ.get("NERFCONSOLE_HOME"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_data_path

    return user_data_path("nerfconsole", appauthor=False)


def _input() -> Any:
    received = bytearray()

    def receive() -> None:
        stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)  # a buffer's lock delays exit
        with suppress(OSError, ValueError):
            while len(received) < _LONGEST_INPUT and (chunk := stream.read(65_536)):
                received.extend(chunk)

    if sys.stdin and not sys.stdin.isatty():
        (reader := threading.Thread(target=receive, daemon=True)).start()
        reader.join(_INPUT_SECONDS)
    with suppress(*_MISSHAPEN):
        return json.loads(bytes(received))
    return None


def _readings(status: Any) -> Iterator[tuple[object, ...]]:
    """As `store.agent_logs.Reading` has them. The input also holds paths, which are not kept."""
    now = datetime.now(UTC).isoformat(timespec="microseconds")
    with suppress(*_MISSHAPEN):
        model, size = status["model"]["id"], float(status["context_window"]["context_window_size"])
        conversation = zlib.crc32(ascii(status.get("session_id")).encode())
        if re.fullmatch(r"[\w.:@\[\]-]{1,80}", model, re.ASCII) and 0 < size < 1e12:
            yield _AGENT, "context", model, 0, conversation, size, now
    for name, minutes in _QUOTA_MINUTES.items():
        with suppress(*_MISSHAPEN):
            limit = status["rate_limits"][name]
            used, resets = round(limit["used_percentage"]), round(limit["resets_at"])
            if 0 <= used <= 100 and 0 < resets < 1e12:
                yield _AGENT, "quota", "", minutes, resets, used, now


def _watched(config: Path) -> Any:
    import tomllib  # only when a model is in trouble

    with suppress(OSError, *_MISSHAPEN):
        return set(tomllib.loads(config.read_text(encoding="utf-8-sig"))["models"])
    return ()


def _inert(line: str) -> str:
    """Shells and tmux expand these in a prompt, and a model's name may come from a file."""
    return re.sub(r"[#$%`\\!]", "?", line)
