"""Tells what a path holds, and reads it."""

import os
from collections.abc import Iterator
from pathlib import Path

from nerfconsole.errors import InputError
from nerfconsole.exchange import lm_eval
from nerfconsole.exchange.bundle_import import bundle_folder, read_bundle
from nerfconsole.exchange.incoming import Chunk, Intake, ReadOptions
from nerfconsole.exchange.inspect_format import header_name, is_json_log
from nerfconsole.exchange.inspect_logs import read_inspect
from nerfconsole.exchange.samples_import import read_table
from nerfconsole.records import Progress
from nerfconsole.tables.archive import open_archive
from nerfconsole.tables.source import Source
from nerfconsole.tables.tables import TABLE_SUFFIXES

MAX_FOLDER_ENTRIES = 100_000


def read_path(
    path: Path, options: ReadOptions, intake: Intake, progress: Progress | None = None
) -> Iterator[Chunk]:
    """Raises InputError, naming the file and row, and also when there is no sample."""
    count = 0
    for chunk in _chunks(path, options, intake, progress or (lambda *_: None)):
        count += len(chunk.runs)
        yield chunk
    for run in intake.runs:
        run.check_time()
    if not count:
        among = f" in epoch {options.epoch}" if options.epoch else ""
        raise InputError(f"{path}: it holds no samples{among}. Check that it is the right one.")


def _chunks(
    path: Path, options: ReadOptions, intake: Intake, progress: Progress
) -> Iterator[Chunk]:
    if path.is_dir():
        yield from _counted(_read_folder(path, options, intake), progress)
        return
    source = Source.of(path, options)
    if source.suffix == ".zip":
        yield from _read_zip(path, options, intake, progress)
    elif source.suffix == ".eval" or is_json_log(path):
        yield from _counted(read_inspect([path], options, intake), progress)
    elif files := [path] if lm_eval.is_samples_file(path) else lm_eval.samples_beside(path):
        yield from _counted(lm_eval.read_lm_eval(files, options, intake), progress)
    elif source.suffix in TABLE_SUFFIXES:
        yield from read_table(source, options, intake, progress)
    else:
        raise source.mistake(
            "this kind of file cannot be read.\nUse a samples file (.csv, .xlsx, .jsonl, .json,"
            " .parquet), a .zip export, or an lm-eval or Inspect log or folder."
        )


def _counted(chunks: Iterator[Chunk], progress: Progress) -> Iterator[Chunk]:
    done = 0
    for chunk in chunks:
        yield chunk
        done += len(chunk.runs)
        progress(done, None, "samples read")


def _read_zip(
    path: Path, options: ReadOptions, intake: Intake, progress: Progress
) -> Iterator[Chunk]:
    with open_archive(path) as archive:
        if (folder := bundle_folder(archive)) is not None:
            yield from read_bundle(path, archive, folder, intake, progress)
        elif header_name(archive):
            yield from read_inspect([path], options, intake)
        else:
            raise InputError(
                f"{path}: it has no manifest.json, so `nerfconsole export` did not write it.\n"
                "Unpack it, and name the file or folder inside."
            )


def _read_folder(folder: Path, options: ReadOptions, intake: Intake) -> Iterator[Chunk]:
    files = _files(folder)
    harness = [path for path in files if lm_eval.is_samples_file(path)]
    inspect = [path for path in files if path.suffix.lower() == ".eval" or is_json_log(path)]
    if not harness and not inspect:
        raise InputError(
            f"{folder}: it holds no Inspect log, and no lm-eval samples (written with"
            " --log_samples).\nName a samples file by its own path."
        )
    yield from lm_eval.read_lm_eval(harness, options, intake)
    yield from read_inspect(inspect, options, intake)


def _files(folder: Path) -> list[Path]:
    files, entries = [], 0
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        entries += len(folders) + len(names)
        if entries > MAX_FOLDER_ENTRIES:
            raise InputError(
                f"{folder}: it holds over {MAX_FOLDER_ENTRIES:,} files. Name the logs' own folder."
            )
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in files if path.is_file())
