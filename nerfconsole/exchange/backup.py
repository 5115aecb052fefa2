"""Copies the whole store to a file."""

import os
from pathlib import Path

from nerfconsole.documents.files import check_free, replacing
from nerfconsole.errors import InputError
from nerfconsole.store.connection import Store


def back_up(store: Store, path: Path, *, overwrite: bool = False) -> int:
    """Returns the copy's size in bytes."""
    target = Path(os.path.realpath(path))
    own = [Path(f"{store.home.store_file}{suffix}") for suffix in ("", "-wal", "-shm")]
    if target.exists() and any(
        file.exists() and target.samefile(file) for file in (*own, store.home.config_file)
    ):
        raise InputError(f"{path} is one of nerfconsole's own files. Choose another name.")
    check_free(path, overwrite)
    # SQLite would apply the old file's log to the new one.
    if (log := Path(f"{target}-wal")).exists() and log.stat().st_size:
        raise InputError(f"{log} holds writes to an earlier {path.name}. Choose another name.")
    with replacing(target) as stream:
        partial = Path(stream.name)
        partial.chmod(0o600)
        store.copy_to(partial)
        check_free(path, overwrite)  # a long copy gives another file time to appear
    return target.stat().st_size
