"""Writes a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from nerfconsole.errors import InputError


def check_free(path: Path, overwrite: bool) -> None:
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Make it, or choose another.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file. Choose another name.")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or pass --force.")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """What is written takes the place of `path` only when the block ends without an error."""
    partial = path.with_name(f".nerfconsole-{os.urandom(6).hex()}.part")
    try:
        with partial.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)  # the name that the user knows
        raise
    finally:
        if os.path.lexists(partial):
            partial.unlink()
