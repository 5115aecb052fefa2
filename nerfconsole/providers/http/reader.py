"""Reads one response body into a draft, whether it comes as a stream or as one JSON value."""

from abc import ABC, abstractmethod

from nerfconsole.providers.base import Fault, FaultKind
from nerfconsole.providers.complaints import Complaint
from nerfconsole.providers.http.sse import EventSplitter
from nerfconsole.providers.reply_builder import MAX_BODY_BYTES, MAX_STREAM_BYTES, Draft, too_large
from nerfconsole.providers.wire import Json, parse, tables


class NotAReplyError(Exception):
    """The body is a web page, say, and nothing in this dialect."""


def cut_short() -> Fault:
    return Fault(FaultKind.PASSING, "The reply was cut off before its end.\nTry again later.")


class Reader(ABC):
    """Raises Complaint for an error in the body, and Fault for a body that is cut or too large."""

    def __init__(self, cap: int | None = None) -> None:
        self.cap = cap  # the output cap that was sent
        self.draft = Draft()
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
        return bool(self.draft.text or self.draft.reasoning or self.draft.calls)

    def feed(self, chunk: bytes) -> None:
        self._size += len(chunk)
        self._take(self._splitter.feed(chunk))
        if self._size > MAX_STREAM_BYTES or self._splitter.held > MAX_BODY_BYTES:
            raise too_large()

    def finish(self) -> Draft:
        self._take(self._splitter.close())
        if not self.ended:
            self._read_loose(bytes(self._splitter.loose).strip())
        if not self.is_complete():
            raise cut_short()
        self.conclude()
        return self.draft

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
