"""Reads one response body, whether it comes as server-sent events or as one JSON value."""

from abc import ABC, abstractmethod

from nerfconsole.providers.base import Fault, Request
from nerfconsole.providers.complaints import Complaint
from nerfconsole.providers.reply_builder import (
    MAX_BODY_BYTES,
    MAX_STREAM_BYTES,
    Call,
    ReplyBuilder,
    too_large,
)
from nerfconsole.providers.wire import Json, as_json, parse, tables
from nerfconsole.records import Ending, FaultKind, Reply

_BOM = b"\xef\xbb\xbf"
_OTHER_FIELDS = (b":", b"event:", b"id:", b"retry:")
_ERROR_EVENTS = (b"event: error", b"event:error")
_ERROR = b"error:"  # put before the data of such an event
_NO_REASON_STEP = "It had no stop reason. If this server never streams one, use --no-stream."
# Groq's error codes, and Gemini's stop reasons.
_BAD_CALLS = ("tool_use_failed", "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL")


class NotAReplyError(Exception):
    """The body is a web page, say, and nothing in this dialect."""


def cut_short(step: str = "Try again later.") -> Fault:
    return Fault(FaultKind.PASSING, f"The reply was cut off before its end.\n{step}")


class Reader(ABC):
    """A dialect reads the fields. Whether they make a finished reply is decided in `finish`."""

    may_omit_stop_reason = False

    def __init__(self, request: Request) -> None:
        self.cap = request.settings.max_tokens
        self.adaptations = request.adaptations
        self.offers_tools = bool(request.tools)
        self.reply = ReplyBuilder()
        self.ended = False  # the terminal marker has arrived, or a whole body, or an error
        self.complaint: Complaint | None = None
        self._splitter = EventSplitter()
        self._size = 0
        self._streamed = False

    @abstractmethod
    def read_event(self, event: Json) -> None: ...

    @abstractmethod
    def read_whole(self, body: Json) -> None:
        """A body that is not streamed. Sets `ended` if it is a reply."""

    @abstractmethod
    def conclude(self) -> None:
        """Fills in the reply's stop reason, ending, counts and names, from whatever has arrived."""

    @property
    def has_output(self) -> bool:
        return bool(self.reply.text or self.reply.reasoning or self.reply.calls)

    def feed(self, chunk: bytes) -> None:
        self._size += len(chunk)
        self._take(self._splitter.feed(chunk))
        if self._size > MAX_STREAM_BYTES or self._splitter.held > MAX_BODY_BYTES:
            raise too_large()

    def finish(self) -> ReplyBuilder:
        """Call it once the body has ended cleanly. Raises unless the server finished the reply."""
        self._take(self._splitter.close())
        self._read_loose(bytes(self._splitter.loose).strip())
        self.conclude()
        reply = self.reply
        if self._read_bad_call():
            return reply
        # OpenRouter follows a reply that reached its cap with an error that says so again.
        if self.complaint and not (reply.stop_reason and reply.ending is Ending.TRUNCATED):
            raise self.complaint
        if not reply.stop_reason:
            # Gateways add [DONE] to a stream that broke, so the marker alone proves nothing.
            closed = self.ended and (reply.output_tokens or not self._streamed)
            if not (self.may_omit_stop_reason and closed and self.has_output):
                raise cut_short(_NO_REASON_STEP if self.ended else "Try again later.")
        # No request takes no tokens, so a count of 0 is a server's way of not counting.
        reply.input_tokens = reply.input_tokens or None
        if any(reply.text) or reply.calls:
            reply.output_tokens = reply.output_tokens or None
        elif reply.ending is Ending.ANSWER and not (
            reply.input_tokens or reply.output_tokens or reply.reasoning
        ):
            message = "The server sent an empty reply that used no tokens.\nTry again later."
            raise Fault(FaultKind.PASSING, message)
        reply.set_thinking_aside()
        return reply

    def partial(self) -> Reply:
        """What an attempt that failed had used, as far as can be told."""
        self.conclude()
        reply, written = self.reply, "".join(self.reply.text + self.reply.reasoning)
        # A count that came before the end may be only the first of several.
        output_tokens = reply.output_tokens if reply.stop_reason else None
        return Reply(text=written, input_tokens=reply.input_tokens, output_tokens=output_tokens)

    def _read_bad_call(self) -> bool:
        """Some servers report a tool call that the model botched as an error. It is an answer."""
        reply, error = self.reply, self.complaint.error if self.complaint else {}
        reason = error.get("code") or reply.stop_reason
        if reason not in _BAD_CALLS:
            return False
        written = as_json({"written": error.get("failed_generation")})
        reply.calls = {0: Call("(a call that the server rejected)", [written])}
        reply.ending, reply.stop_reason, reply.native = Ending.ANSWER, reason, None
        return True

    def _take(self, events: list[bytes]) -> None:
        for data in events:
            if self.ended:
                return
            self._streamed = True
            if data.startswith(b"[DONE]"):
                self.ended = True
            elif data.startswith(_ERROR):
                self._fail(data.removeprefix(_ERROR))
            elif isinstance(event := parse(data), dict):
                self._take_event(event)
            elif b"{" in data or b"}" in data:  # anything else is a keep-alive
                raise cut_short()

    def _take_event(self, event: Json) -> None:
        if _is_error(event):
            self.complaint, self.ended = Complaint(dict(event)), True
        self.read_event(event)  # an error may come with the usage

    def _fail(self, said: bytes) -> None:
        self.complaint = Complaint(parse(said) or said.decode(errors="replace"))
        self.ended = True

    def _read_loose(self, loose: bytes) -> None:
        if not loose:
            return
        if loose.startswith(_ERROR):  # older llama.cpp gives errors a field of their own
            self._fail(loose.removeprefix(_ERROR))
            return
        body = parse(loose)
        parts = [body] if isinstance(body, dict) else tables(body)
        if body is None and loose.startswith((b"{", b"[")):
            raise cut_short()
        for part in parts:
            if _is_error(part):
                self.complaint = Complaint(dict(part))
            if not self._streamed:
                self.read_whole(part)
        if not (self._streamed or self.ended or self.complaint):
            raise NotAReplyError


def _is_error(event: Json) -> bool:
    return bool(event.get("error")) or "error" in (event.get("object"), event.get("type"))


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
            elif line in _ERROR_EVENTS and data[:1] != [_ERROR]:
                data.insert(0, _ERROR)
            elif not line.startswith(_OTHER_FIELDS):
                self.loose += line + b"\n"
        return events
