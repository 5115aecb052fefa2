"""Chooses the reader for a path, and hands on its samples in chunks of a bounded size."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from nerfconsole.errors import InputError
from nerfconsole.exchange import lm_eval
from nerfconsole.exchange.bundle_import import bundle_folder, read_bundle
from nerfconsole.exchange.incoming import IncomingRun, Intake, ReadOptions, Samples
from nerfconsole.exchange.inspect_logs import header_name, is_log, read_inspect
from nerfconsole.exchange.samples_table import read_samples
from nerfconsole.records import Progress
from nerfconsole.store.samples import REPLY_COLUMNS
from nerfconsole.tables.archive import open_archive
from nerfconsole.tables.source import Source
from nerfconsole.tables.tables import TABLE_SUFFIXES

MAX_FOLDER_ENTRIES = 100_000
_CHUNK_SAMPLES, _CHUNK_CHARACTERS = 1_000, 4_000_000
_TEXTS = frozenset((*REPLY_COLUMNS, "answer", "error"))


class Chunk(NamedTuple):
    runs: list[int]  # each sample's place in Intake.runs
    rows: list[int]
    columns: dict[str, list[Any]]  # named and spelt as in the store; absent ones are unknown


def read_path(
    path: Path, options: ReadOptions, intake: Intake, progress: Progress | None = None
) -> Iterator[Chunk]:
    """Reads any file that can be imported. Raises InputError, naming the file and the row."""
    part: list[tuple[IncomingRun, int, dict[str, Any]]] = []
    count = characters = 0
    for count, sample in enumerate(_samples(path, options, intake), 1):
        part.append(sample)
        for name in _TEXTS.intersection(fields := sample[2]):
            characters += len(fields[name] or "")
        if len(part) == _CHUNK_SAMPLES or characters > _CHUNK_CHARACTERS:
            yield _chunk(part)
            part, characters = [], 0
            if progress:
                progress(count, None, "samples read")
    if not count:
        among = f" in epoch {options.epoch}" if options.epoch else ""
        raise InputError(f"{path}: it holds no samples{among}. Check that it is the right one.")
    for run in intake.runs:
        run.check_time()
    if part:
        yield _chunk(part)


def _chunk(samples: list[tuple[IncomingRun, int, dict[str, Any]]]) -> Chunk:
    runs, rows, fields = zip(*samples, strict=True)
    columns = {name: [each.get(name) for each in fields] for name in set().union(*fields)}
    return Chunk([run.place for run in runs], list(rows), columns)


def _samples(path: Path, options: ReadOptions, intake: Intake) -> Samples:
    if path.is_dir():
        return _read_folder(path, options, intake)
    source = Source.of(path, options)
    if source.suffix == ".zip":
        return _read_zip(path, options, intake)
    if is_log(path):
        return read_inspect([path], options, intake)
    if files := [path] if lm_eval.is_samples_file(path) else lm_eval.samples_beside(path):
        return lm_eval.read_lm_eval(files, options, intake)
    if source.suffix in TABLE_SUFFIXES:
        return read_samples(source, options, intake)
    raise source.mistake(
        "this kind of file cannot be read.\nUse a samples file (.csv, .xlsx, .jsonl, .json,"
        " .parquet), a .zip export, or an lm-eval or Inspect log or folder."
    )


def _read_zip(path: Path, options: ReadOptions, intake: Intake) -> Samples:
    with open_archive(path) as archive:
        if (folder := bundle_folder(archive)) is not None:
            yield from read_bundle(path, archive, folder, intake)
        elif header_name(archive):
            yield from read_inspect([path], options, intake)
        else:
            raise InputError(
                f"{path}: it has no manifest.json, so `nerfconsole export` did not write it.\n"
                "Unpack it, and name the file or folder inside."
            )


def _read_folder(folder: Path, options: ReadOptions, intake: Intake) -> Samples:
    files, entries = list[Path](), 0
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        if (entries := entries + len(folders) + len(names)) > MAX_FOLDER_ENTRIES:
            raise InputError(
                f"{folder}: it holds over {MAX_FOLDER_ENTRIES:,} files. Name the logs' own folder."
            )
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    files = sorted(filter(Path.is_file, files))
    harness, inspect = list(filter(lm_eval.is_samples_file, files)), list(filter(is_log, files))
    if not harness and not inspect:
        raise InputError(
            f"{folder}: it holds no Inspect log, and no lm-eval samples (written with"
            " --log_samples).\nName a samples file by its own path."
        )
    yield from lm_eval.read_lm_eval(harness, options, intake)
    yield from read_inspect(inspect, options, intake)
