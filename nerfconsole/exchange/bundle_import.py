"""Reads a .zip export, and holds what it reads to the archive's checksums."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from nerfconsole.errors import InputError
from nerfconsole.exchange.incoming import IncomingRun, IncomingSeries, Intake, ReadOptions, Samples
from nerfconsole.exchange.manifest import (
    BUNDLE_FORMAT,
    CHECKSUMS_FILE,
    MANIFEST_FILE,
    SAMPLES_FILE,
    BundledSeries,
    Manifest,
    panel_file,
    upgraded,
)
from nerfconsole.exchange.picks import PICKS_FILE, Picks
from nerfconsole.exchange.samples_table import read_samples
from nerfconsole.panels.freeze import freeze, item_hash
from nerfconsole.records import Panel, RunStatus
from nerfconsole.tables.archive import Archive, open_archive
from nerfconsole.tables.objects import json_document
from nerfconsole.tables.source import Source
from nerfconsole.tables.times import parse_time
from nerfconsole.text import one_line

_MISFIT = "{}. Export again."
_MAX_CHECKSUM_CHARACTERS = 1_000_000


def bundle_folder(archive: Archive) -> str | None:
    """Where the manifest is: unpacked and zipped again, a bundle often gains a folder."""
    inside = (name for name in archive.names if f"/{name}".endswith(f"/{MANIFEST_FILE}"))
    name = min(inside, key=len, default=None)
    return name.removesuffix(MANIFEST_FILE) if name else None


def read_bundle(path: Path, archive: Archive, folder: str, intake: Intake) -> Samples:
    files = _Files(path, archive, folder)
    manifest = _manifest(files)
    intake.notes = manifest.notes
    for bundled in manifest.series:
        series = _series(files, bundled)
        for run in bundled.runs:
            fields = msgspec.structs.asdict(run)
            del fields["accepted_at"]
            if run.status is RunStatus.RUNNING:
                fields["status"] = RunStatus.STOPPED
            intake.add_run(
                IncomingRun(model=manifest.model, series=series, file=str(path), **fields)
            )
    if intake.runs:
        yield from read_samples(files.source(SAMPLES_FILE), ReadOptions(), intake)
        # Last, so that a file past the reader's limits is refused before it is unpacked in full.
        files.verify(SAMPLES_FILE)


def read_picks(path: Path) -> Picks | None:
    with open_archive(path) as archive:
        if (folder := bundle_folder(archive)) is None:
            raise InputError(
                f"{path}: `nerfconsole export` did not write it. Name a .zip that it did."
            )
        files = _Files(path, archive, folder)
        if PICKS_FILE not in files.checksums:
            return None
        return files.source(PICKS_FILE).record(files.document(PICKS_FILE), Picks, _MISFIT)


class _Files:
    def __init__(self, path: Path, archive: Archive, folder: str) -> None:
        self.path, self._archive, self._folder = path, archive, folder
        with self.source(CHECKSUMS_FILE).text() as stream:
            lines = stream.read(_MAX_CHECKSUM_CHARACTERS).splitlines()
        self.checksums = {line[66:]: line[:64] for line in lines}

    def source(self, name: str) -> Source:
        if self._folder + name not in self._archive.names:
            raise InputError(f"{self.path}: {one_line(name)} is missing from it. Export again.")
        return self._archive.member(self._folder + name)

    def verify(self, name: str) -> None:
        source = self.source(name)
        with source.open_bytes() as stream:
            digest = hashlib.file_digest(stream, "sha256")
        if digest.hexdigest() != self.checksums.get(name):
            raise source.mistake(
                "it does not match its checksum, so it was changed after the export.\n"
                "Ask for the original, or export again."
            )

    def document(self, name: str) -> Any:
        content = json_document(self.source(name))
        self.verify(name)
        return content


def _manifest(files: _Files) -> Manifest:
    content = files.document(MANIFEST_FILE)
    written = content.get("format") if isinstance(content, dict) else None
    if isinstance(written, int) and written > BUNDLE_FORMAT:
        raise InputError(f"{files.path} was written by a newer nerfconsole. Upgrade to read it.")
    manifest = files.source(MANIFEST_FILE).record(content, Manifest, _MISFIT)
    runs = [run for series in manifest.series for run in series.runs]
    times = [time for run in runs for time in (run.started_at, run.ended_at, run.accepted_at)]
    for series in manifest.series:
        times += [time for kind in (series.decided or {}).values() for time in kind.values()]
        times += [change.time for change in series.item_changes.values()]
    try:
        for time in filter(None, (*times, *(note.time for note in manifest.notes))):
            parse_time(time)
    except ValueError:
        raise files.source(MANIFEST_FILE).mistake("a time is out of range. Export again.") from None
    if len({run.uid for run in runs}) < len(runs):
        raise files.source(MANIFEST_FILE).mistake("it lists a run twice. Export again.")
    return replace(manifest, series=list(map(upgraded, manifest.series, content["series"])))


def _series(files: _Files, bundled: BundledSeries) -> IncomingSeries:
    panel, added = None, []
    if bundled.panel and (name := panel_file(bundled.panel)) in files.checksums:
        held = files.source(name).record(files.document(name), Panel, _MISFIT)
        # Named by what it holds, not by what it claims: withheld items make the two differ.
        first = (item for item in held.items if item.id not in bundled.added)
        panel = freeze(held.name, first, description=held.description, private=held.private)
        added = [
            i for i in held.items if i.id in bundled.added and bundled.added[i.id] == item_hash(i)
        ]
    return IncomingSeries(
        key=bundled.key,
        settings=bundled.settings,
        panel_hash=bundled.panel,
        panel=panel,
        added_items=added,
        bundled=bundled,
    )
