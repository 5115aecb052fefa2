"""Reads members of a zip archive as streams. Nothing is ever unpacked to disk."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import zstandard

from nerfconsole.errors import InputError
from nerfconsole.tables.source import Source
from nerfconsole.text import one_line

MAX_DIRECTORY_BYTES = 24_000_000  # about 300,000 members
# An archive may unpack to this size, or to this many times its own, whichever is more.
MAX_UNPACKED_BYTES = 500_000_000
MAX_RATIO = 400

_ZSTANDARD = 93  # zipfile reads this method only from Python 3.14
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, zstandard.ZstdError, struct.error, EOFError, OSError,
    NotImplementedError, OverflowError, RuntimeError, ValueError,
)  # fmt: skip


class _Guarded(io.BufferedReader):
    """zipfile reads the whole directory in one call, whatever size the archive claims for it."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > MAX_DIRECTORY_BYTES:
            raise InputError(
                f"{self.name}: its list of members is over {MAX_DIRECTORY_BYTES // 10**6} MB."
                " Split it into smaller archives."
            )
        return super().read(size)


class _Checked(io.RawIOBase):
    """Holds a member to the size and checksum that the archive declares."""

    def __init__(self, stream: IO[bytes], entry: zipfile.ZipInfo, damaged: InputError) -> None:
        self._stream, self._entry, self._damaged = stream, entry, damaged
        self._size = self._crc = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read(min(len(buffer), 1 << 20))
        except _DAMAGE:
            raise self._damaged from None
        self._size += len(data)
        self._crc = zlib.crc32(data, self._crc)
        whole = (self._size, self._crc) == (self._entry.file_size, self._entry.CRC)
        if self._size > self._entry.file_size or not (data or whole):
            raise self._damaged
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._stream.close()
        super().close()


class Archive:
    def __init__(self, path: Path, opened: zipfile.ZipFile) -> None:
        self._path, self._zip = path, opened
        self.names = list(dict.fromkeys(opened.namelist()))  # of two alike, the later one is read

    def member(self, name: str) -> Source:
        entry = self._zip.getinfo(name)
        label = f"{self._path}, {one_line(name)}"
        return Source(label, entry.file_size, lambda: self._open(entry))

    def _open(self, entry: zipfile.ZipInfo) -> io.BufferedReader:
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _ZSTANDARD):
            raise InputError(f"{self._path}: its compression cannot be read. Zip it with deflate.")
        try:
            zstd = entry.compress_type == _ZSTANDARD
            stream = self._open_zstandard(entry) if zstd else self._zip.open(entry)
        except _DAMAGE:
            raise _damaged(self._path) from None
        return io.BufferedReader(_Checked(stream, entry, _damaged(self._path)), 1 << 16)

    def _open_zstandard(self, entry: zipfile.ZipInfo) -> IO[bytes]:
        # Described as stored and with no checksum, the member comes out still compressed.
        packed = zipfile.ZipInfo(entry.orig_filename)
        packed.header_offset, packed.flag_bits = entry.header_offset, entry.flag_bits
        packed.compress_size = packed.file_size = entry.compress_size
        stream = self._zip.open(packed)
        return zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    with _Guarded(io.FileIO(path)) as stream:
        try:
            opened = zipfile.ZipFile(stream)
        except _DAMAGE:
            raise _damaged(path) from None
        with opened:
            unpacked = sum(entry.file_size for entry in opened.infolist())
            if unpacked > max(MAX_UNPACKED_BYTES, MAX_RATIO * path.stat().st_size):
                raise InputError(
                    f"{path}: it unpacks to {unpacked // 10**6:,} MB, over {MAX_RATIO} times its"
                    " size.\nIf you trust it, unpack it and name the file inside."
                )
            yield Archive(path, opened)


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path}: this is not a readable zip archive: it is damaged, cut short or encrypted.\n"
        "Copy or export it again."
    )
