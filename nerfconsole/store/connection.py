"""Opens the store. The other modules of this package hold its queries, as plain functions."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from nerfconsole.config import Home
from nerfconsole.errors import NerfError
from nerfconsole.store import renames
from nerfconsole.store.format import APPLICATION_ID, FORMAT_VERSION

Row = tuple[Any, ...]
_Record = TypeVar("_Record")
_JSON_COLUMNS = {"settings", "rule", "adaptations", "summary", "verdict", "result", "failures"}

_BUSY_SECONDS = 600  # a run waits out another process's long import, and loses no sample


class StoreError(NerfError):
    """The store cannot be read or written."""


class Store:
    """One connection, for one thread. `durable=False` skips the disk flush on each commit."""

    def __init__(self, home: Home, *, durable: bool = True) -> None:
        self.home, self.durable = home, durable
        home.folder()
        if not home.store_file.exists():
            home.store_file.touch(mode=0o600)
        with self._explained():
            self._db = sqlite3.connect(home.store_file, timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            if self._format() < FORMAT_VERSION:
                self._migrate()
            self.write("PRAGMA foreign_keys = ON")
            self.write(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
            with self._explained():
                renames.finish_renames(self._db, home)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def rows(self, sql: str, *values: object) -> list[Row]:
        with self._explained():
            return self._db.execute(sql, values).fetchall()

    def stream(self, sql: str, *values: object) -> Iterator[Row]:
        """Rows one by one, for results that may not fit in memory."""
        with self._explained():
            yield from self._db.execute(sql, values)

    def records(self, kind: type[_Record], sql: str, *values: object) -> list[_Record]:
        """Each row as a record, whose fields are named as its columns."""
        with self._explained():
            cursor = self._db.execute(sql, values)
            names = [column[0] for column in cursor.description]
            rows = [dict(zip(names, row, strict=True)) for row in cursor]
        for row, name in product(rows, _JSON_COLUMNS.intersection(names)):
            row[name] = row[name] and msgspec.Raw(row[name])
        return [msgspec.json.decode(msgspec.json.encode(r), type=kind, strict=False) for r in rows]

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def write(self, sql: str, *values: object) -> int:
        """Returns the id of the last row inserted."""
        with self._explained():
            return self._db.execute(sql, values).lastrowid or 0

    def write_many(self, sql: str, rows: Iterable[Sequence[object]]) -> int:
        """Returns how many rows changed."""
        with self.transaction(), self._explained():
            return self._db.executemany(sql, rows).rowcount

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Inside another transaction, it is part of that one."""
        if self._db.in_transaction:
            yield
            return
        self.write("BEGIN IMMEDIATE")
        try:
            yield
            self.write("COMMIT")
        except BaseException:
            self._db.rollback()
            raise

    def data_version(self) -> int:
        """Changes whenever another connection commits."""
        return int(self.value("PRAGMA data_version"))

    def rename_watched(self, old: str, new: str) -> None:
        """In config.toml too. Even after a kill, both have one name or both have the other."""
        with self._explained():
            renames.rename_watched(self._db, self.home, old, new)

    def move_history(self, old: str, new: str) -> None:
        with self.transaction(), self._explained():
            renames.move_history(self._db, old, new)

    def copy_to(self, path: Path) -> None:
        """One moment of the store, into an empty file. It keeps no writer waiting."""
        try:
            with closing(sqlite3.connect(path)) as copy:
                copy.execute("PRAGMA journal_mode = OFF")  # a copy that fails is thrown away
                self._db.backup(copy)
        except sqlite3.DatabaseError as error:
            raise StoreError(
                f"Cannot copy the store to {path.parent}: {error}.\n"
                "Check that it has room, and check the store with `nerfconsole doctor`."
            ) from None

    def _format(self) -> int:
        [(version, application, tables)] = self.rows(
            "SELECT user_version, application_id,"
            " (SELECT count(*) FROM sqlite_master WHERE tbl_name != '_sqlite_migrations')"
            " FROM pragma_user_version, pragma_application_id"
        )
        if tables and application != APPLICATION_ID:
            raise StoreError(
                f"{self.home.store_file} is another program's database, and was left as it is.\n"
                "Move it away, or set NERFCONSOLE_HOME to another folder."
            )
        if version > FORMAT_VERSION:
            raise StoreError(
                f"{self.home.store_file} was written by a newer nerfconsole (format {version}),"
                " and was left as it is.\nUpgrade nerfconsole to open it."
            )
        return int(version)

    def _migrate(self) -> None:
        # Imported here because sqlite-utils loads numpy, which a plain read should not wait for.
        from nerfconsole.store.migrations import migrate

        with self.home.lock("migrate"), self._explained():
            if self._format() < FORMAT_VERSION:
                migrate(self.home)
        self._format()  # notices the switch to WAL before the first write

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            step = _NEXT_STEPS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
            if step is None:
                raise
            raise StoreError(f"Cannot use {self.home.store_file}: {error}.\n{step}") from None


_DAMAGED = "It was left as it is. Restore a backup, or move it away to start afresh."
_NO_ROOM = "What was stored is safe. Free some disk space and try again."
_NO_ACCESS = "Check the permissions of the file and its folder."
_NEXT_STEPS = {
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_FULL: _NO_ROOM,
    sqlite3.SQLITE_IOERR: _NO_ROOM,
    sqlite3.SQLITE_CANTOPEN: _NO_ACCESS,
    sqlite3.SQLITE_READONLY: _NO_ACCESS,
    sqlite3.SQLITE_BUSY: "Another program is holding it. Close that program and try again.",
}


def damage(store: Store) -> str | None:
    """The first flaw that SQLite finds. It reads every page."""
    finding = str(store.value("PRAGMA quick_check(1)"))
    return None if finding == "ok" else finding


@contextmanager
def snapshot(store: Store) -> Iterator[None]:
    """Reads inside see one moment of the store, and keep no writer waiting."""
    store.write("SAVEPOINT snapshot")
    try:
        yield
    finally:
        with suppress(sqlite3.OperationalError):  # a full disk has already rolled it back
            store.write("RELEASE snapshot")
