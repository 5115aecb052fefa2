"""The .zip export: all that another store needs to reach the same verdicts."""

import hashlib
import io
import time
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, get_args

import msgspec
from msgspec.structs import replace

from nerfconsole import __version__
from nerfconsole.exchange.contents import Contents
from nerfconsole.exchange.manifest import (
    BUNDLE_FORMAT,
    CHECKSUMS_FILE,
    MANIFEST_FILE,
    SAMPLES_FILE,
    BundledRun,
    BundledSeries,
    Manifest,
    Note,
    panel_file,
)
from nerfconsole.exchange.picks import PICKS_FILE, stored_picks
from nerfconsole.exchange.samples_export import (
    ended_runs,
    scrubbed_item,
    shows_all_text,
    write_samples,
)
from nerfconsole.panels.freeze import item_hash
from nerfconsole.panels.library import find_panel_hash, listed_name
from nerfconsole.privacy import Scrub
from nerfconsole.records import Item, Panel, Run, Series
from nerfconsole.runner.exposure import PRIVATE_SETTINGS
from nerfconsole.store import decisions
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import UNDATED, Kind
from nerfconsole.store.panels import ItemChange, added_ids, item_changes, series_panel
from nerfconsole.store.series import watched_series
from nerfconsole.store.tallies import follow_up_tallies, has_item

_LEFT_OUT = "(left out)"


def write_bundle(contents: Contents, stream: IO[bytes], reports: Mapping[str, str]) -> int:
    """Writes a model's .zip, and returns how many samples it holds. `reports` go by file name."""
    checksums: dict[str, str] = {}
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in {**reports, **_context(contents)}.items():
            with _member(archive, name, checksums) as member:
                member.write(content)
        with _member(archive, SAMPLES_FILE, checksums) as member:
            count = write_samples(contents, member)
        with _member(archive, CHECKSUMS_FILE, {}) as member:
            member.writelines(f"{digest}  {name}\n" for name, digest in checksums.items())
    return count


def _context(contents: Contents) -> dict[str, str]:
    """The manifest, the panels and the picks, by file name."""
    store, model, text, scrub = contents.store, contents.model, contents.text, contents.scrub
    runs = ended_runs(store, model)
    files, bundled = {}, []
    for series in reversed(watched_series(store, model)):
        panel, changes = _panel_as_asked(store, series)
        own_runs = [run for run in runs if run.series == series.id]
        bundled.append(_bundled_series(contents, series, panel, changes, own_runs))
        if panel and text:
            files[panel_file(panel.hash)] = _pretty(_shareable(panel, scrub))
    manifest = Manifest(
        format=BUNDLE_FORMAT,
        version=__version__,
        model=scrub(model),
        text=text,
        series=bundled,
        notes=[Note(when, scrub(note)) for when, note in decisions.notes(store, model)],
    )
    if text and (picks := stored_picks(store, model)):
        files[PICKS_FILE] = _pretty(_scrubbed(msgspec.to_builtins(picks), scrub))
    return {MANIFEST_FILE: _pretty(manifest), **files}


def _panel_as_asked(store: Store, series: Series) -> tuple[Panel | None, dict[str, ItemChange]]:
    """Without items that were added under another of the panel's names, and that it never asked."""
    if (panel := series_panel(store, series)) is None:
        return None, {}
    model, added = store.home.config().models.get(series.model), added_ids(store, panel.hash)
    is_watched = model and find_panel_hash(store, model.panel) == panel.hash
    changes = item_changes(store, listed_name(store, model.panel)) if model and is_watched else {}
    asked = {item for item in added - changes.keys() if has_item(store, series.id, item)}
    items = tuple(i for i in panel.items if i.id not in added or i.id in asked or i.id in changes)
    changes |= dict.fromkeys(asked, ItemChange(not is_watched, UNDATED))
    return replace(panel, items=items), changes


def _bundled_series(
    contents: Contents,
    series: Series,
    panel: Panel | None,
    changes: dict[str, ItemChange],
    runs: list[Run],
) -> BundledSeries:
    store, text, scrub = contents.store, contents.text, contents.scrub
    items = panel.items if panel else ()
    withheld = {item.id for item in items if item.withheld}
    shown = {item.id for item in items if text} - withheld
    added = added_ids(store, series.panel or "")
    corrections = decisions.corrections(store, series.panel or "")
    decided = {kind: decisions.decision_times(store, series, kind) for kind in get_args(Kind)}
    # The time of a key that is left out would read as its undoing.
    decided["correction"] = {i: time for i, time in decided["correction"].items() if i in shown}
    accepts = decisions.accepts(store, series.id)
    follow_ups = follow_up_tallies(store, series.id)
    shows_errors = shows_all_text(panel, text)
    return BundledSeries(
        key=series.key,
        panel=series.panel,
        settings={
            name: _LEFT_OUT if name in PRIVATE_SETTINGS and not text else _scrubbed(value, scrub)
            for name, value in series.settings.items()
        },
        rule=series.rule,
        grader_version=series.grader_version,
        adaptations=series.adaptations,
        flags={
            item: scrub(reason) if text and item not in withheld else ""
            for item, reason in decisions.flags(store, series.id).items()
        },
        corrections={item: scrub(key) for item, key in corrections.items() if item in shown},
        decided=decided,
        added={item.id: item_hash(item) for item in items if item.id in added},
        item_changes=changes,
        runs=[
            BundledRun(
                uid=run.uid,
                status=run.status,
                started_at=run.started_at,
                ended_at=run.ended_at,
                planned=run.planned,
                error=_scrubbed(run.error, scrub) if shows_errors else None,
                stopped_by=run.stopped_by,
                version=run.version,
                cli_version=_scrubbed(run.cli_version, scrub),
                digest=run.digest,
                machine=run.machine,
                asked=run.label,
                accepted_at=accepts.get(run.id),
                follow_up={
                    item: (tally.correct, tally.graded)
                    for item, tally in follow_ups.get(run.uid, {}).items()
                },
            )
            for run in runs
        ],
    )


def _scrubbed(value: Any, scrub: Scrub) -> Any:
    if isinstance(value, dict):
        return {name: _scrubbed(inner, scrub) for name, inner in value.items()}
    if isinstance(value, list):
        return [_scrubbed(inner, scrub) for inner in value]
    return scrub(value) if isinstance(value, str) else value


def _shareable(panel: Panel, scrub: Scrub) -> Panel:
    def shareable(item: Item) -> Item:
        if item.withheld:
            return Item(
                id=item.id, probe=item.probe, messages=(), grader="exact", target="", withheld=True
            )
        return scrubbed_item(item, scrub) if panel.private else item

    return replace(
        panel, items=tuple(map(shareable, panel.items)), description=scrub(panel.description)
    )


def _pretty(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=1).decode() + "\n"


class _Hashing(io.RawIOBase):
    def __init__(self, target: IO[bytes]) -> None:
        self._target = target
        self.hash = hashlib.sha256()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.hash.update(data)
        return self._target.write(data)


@contextmanager
def _member(archive: zipfile.ZipFile, name: str, checksums: dict[str, str]) -> Iterator[IO[str]]:
    entry = zipfile.ZipInfo(name, time.gmtime()[:6])
    entry.compress_type = zipfile.ZIP_DEFLATED
    entry.external_attr = 0o100644 << 16
    with archive.open(entry, "w", force_zip64=name == SAMPLES_FILE) as packed:
        hashing = _Hashing(packed)
        with io.TextIOWrapper(io.BufferedWriter(hashing, 1 << 20), "utf-8", newline="") as member:
            yield member
    checksums[name] = hashing.hash.hexdigest()
