"""Reads one response body, whether it comes as server-sent events or as one JSON value."""

from abc import ABC, abstractmethod

from nerfconsole.providers.base import Fault, FaultKind
from nerfconsole.providers.complaints import Complaint
from nerfconsole.providers.reply_builder import (
    MAX_BODY_BYTES,
    MAX_STREAM_BYTES,
    ReplyBuilder,
    too_large,
)
from nerfconsole.providers.wire import Json, parse, tables

_BOM = b"\xef\xbb\xbf"
_OTHER_FIELDS = (b":", b"event:", b"id:", b"retry:")


class NotAReplyError(Exception):
    """The body is a web page, say, and nothing in this dialect."""


def cut_short() -> Fault:
    return Fault(FaultKind.PASSING, "The reply was cut off before its end.\nTry again later.")


class Reader(ABC):
    """Raises Complaint for an error in the body, and Fault for a body that is cut or too large."""

    def __init__(self, cap: int | None = None) -> None:
        self.cap = cap  # the output cap that was sent
        self.reply = ReplyBuilder()
        self.ended = False  # the terminal marker has arrived
        self._splitter = EventSplitter()
        self._size = 0
        self._streamed = False

    @abstractmethod
    def read_event(self, event: Json) -> None: ...

    @abstractmethod
    def read_whole(self, body: Json) -> None:
        """For a server that ignores `stream`. Sets `ended` if the body is a reply."""

    @abstractmethod
    def conclude(self) -> None:
        """Fills in the draft's ending, counts and names."""

    def read_done(self) -> None:  # noqa: B027
        """`[DONE]` is the terminal marker of Chat Completions alone."""

    @property
    def has_output(self) -> bool:
        return bool(self.reply.text or self.reply.reasoning or self.reply.calls)

    def feed(self, chunk: bytes) -> None:
        self._size += len(chunk)
        self._take(self._splitter.feed(chunk))
        if self._size > MAX_STREAM_BYTES or self._splitter.held > MAX_BODY_BYTES:
            raise too_large()

    def finish(self) -> ReplyBuilder:
        self._take(self._splitter.close())
        if not self.ended:
            self._read_loose(bytes(self._splitter.loose).strip())
        if not self.is_complete():
            raise cut_short()
        self.conclude()
        return self.reply

    def is_complete(self) -> bool:
        return self.ended

    def _take(self, events: list[bytes]) -> None:
        for data in events:
            if self.ended:
                return
            self._streamed = True
            if data.startswith(b"[DONE]"):
                self.read_done()
            elif isinstance(event := parse(data), dict):
                if event.get("error"):
                    raise Complaint(event)
                self.read_event(event)
            elif b"{" in data or b"}" in data:  # anything else is a keep-alive
                raise cut_short()

    def _read_loose(self, loose: bytes) -> None:
        body = parse(loose.removeprefix(b"error:"))  # older llama.cpp gives errors their own field
        parts = [body] if isinstance(body, dict) else tables(body)
        for part in parts:
            if part.get("error") or part.get("object") == "error":
                raise Complaint(part)
        if body is None and loose.startswith((b"{", b"[")):
            raise cut_short()
        if self._streamed or not loose:
            return
        for part in parts:
            self.read_whole(part)
        if not self.is_complete():
            raise NotAReplyError


class EventSplitter:
    """Splits a stream into events. Works on bytes: as text, U+2028 would end a line.

    Lines that belong to no event are kept as `loose`. They are the whole body when a server does
    not stream, and Gemini's error when it fails midway.
    """

    def __init__(self) -> None:
        self.loose = bytearray()
        self._line = bytearray()
        self._data: list[bytes] = []
        self._data_size = 0
        self._after_cr = False

    @property
    def held(self) -> int:
        """The bytes that wait for the end of their event or body."""
        return len(self._line) + self._data_size + len(self.loose)

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that this chunk completes."""
        if not chunk:
            return []
        if self._after_cr and chunk.startswith(b"\n"):
            chunk = chunk[1:]
        self._after_cr = chunk.endswith(b"\r")
        lines = chunk.splitlines()
        unfinished = b"" if not lines or chunk.endswith((b"\n", b"\r")) else lines.pop()
        if lines and self._line:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        self._line += unfinished
        return self._events(lines)

    def close(self) -> list[bytes]:
        """The last event, when no blank line followed it."""
        line, self._line = bytes(self._line), bytearray()
        return self._events([line, b""])

    def _events(self, lines: list[bytes]) -> list[bytes]:
        events, data = [], self._data
        for line in lines:
            if not line:
                if data:
                    events.append(b"\n".join(data))
                    data.clear()
                    self._data_size = 0
            elif (line := line.removeprefix(_BOM)).startswith(b"data:"):
                data.append(line[5:].removeprefix(b" "))
                self._data_size += len(line) + 40  # a list of empty lines takes memory too
            elif not line.startswith(_OTHER_FIELDS):
                self.loose += line + b"\n"
        return events
