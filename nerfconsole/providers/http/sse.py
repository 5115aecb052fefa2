"""Splits a byte stream into server-sent events, wherever its chunks happen to end."""

_BOM = b"\xef\xbb\xbf"
_OTHER_FIELDS = (b":", b"event:", b"id:", b"retry:")


class EventSplitter:
    """Works on bytes: as text, U+2028 inside a JSON string would end a line.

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
