"""Writes a document, or any other file, whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from nerfconsole.documents.blocks import Document
from nerfconsole.documents.disclosure import Disclosure
from nerfconsole.documents.html import as_html
from nerfconsole.documents.markdown import as_markdown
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


def check_document_path(path: Path, overwrite: bool) -> None:
    """Call it before work that costs time or money."""
    if path.suffix.lower() not in (".md", ".html"):
        raise InputError(
            f"The name '{path.name}' does not tell the format.\nEnd it in .md or .html."
        )
    check_free(path, overwrite)


def write_document(document: Document, disclosure: Disclosure, path: Path) -> None:
    """As Markdown or HTML, by the suffix."""
    draw = as_markdown if path.suffix.lower() == ".md" else as_html
    with replacing(Path(os.path.realpath(path))) as stream:
        stream.write(draw(document, disclosure).encode())
