"""What a .zip export holds beside its samples, and how an older release's is brought up to date."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from nerfconsole.records import Adaptations, RunStatus, Stop
from nerfconsole.store.decisions import UNDATED, Kind
from nerfconsole.store.panels import ItemChange
from nerfconsole.store.upgrades import old_form

BUNDLE_FORMAT = 1
MANIFEST_FILE = "manifest.json"
SAMPLES_FILE = "samples.jsonl"
CHECKSUMS_FILE = "SHA256SUMS"
UNKNOWN_MACHINE = "unknown-"  # how the stand-in begins, where a bundle names none

_Time = Annotated[datetime, Meta(tz=True)]
_Count = Annotated[int, Meta(ge=0, le=10**9)]


def panel_file(panel_hash: str) -> str:
    return f"panels/{panel_hash}.json"


class BundledRun(Struct, frozen=True, kw_only=True):
    uid: str
    status: RunStatus
    started_at: _Time
    ended_at: _Time | None
    planned: _Count
    error: str | None
    version: str | None
    cli_version: str | None
    digest: str | None
    accepted_at: _Time | None  # the user took the behaviour up to this run as a new baseline
    stopped_by: Stop | None = None
    follow_up: dict[str, tuple[_Count, _Count]] = {}  # of format 2: correct and graded samples
    machine: Annotated[str, Meta(max_length=200)] | None = None
    asked: Annotated[str, Meta(max_length=20)] | None = None  # where it was not the whole panel


class BundledSeries(Struct, frozen=True, kw_only=True):
    key: str
    panel: str | None
    settings: dict[str, Any]
    rule: dict[str, Any] | None
    grader_version: _Count | None
    flags: dict[str, str]  # the reason, by item
    corrections: dict[str, str]  # the corrected target, by item
    runs: list[BundledRun]
    adaptations: Adaptations | None = None
    # When each run or item was last decided on. One that has no accept, flag or key was undone.
    decided: dict[Kind, dict[str, _Time]] | None = None
    added: dict[str, str] = {}  # the hash of each item that the panel's own hash does not cover
    item_changes: dict[str, ItemChange] = {}


class Note(Struct, frozen=True):
    time: _Time
    text: str


class Manifest(Struct, frozen=True, kw_only=True):
    format: int
    version: str  # of the nerfconsole that wrote it
    model: str
    text: bool  # whether prompts and replies are included
    series: list[BundledSeries]
    notes: list[Note]


def upgraded(series: BundledSeries, written: dict[str, Any]) -> BundledSeries:
    """A bundle's series as this release would have written it. `written` is its JSON."""
    # `decided` came with store format 3, and `stopped_by` with format 4.
    if series.decided is not None and all("stopped_by" in run for run in written["runs"]):
        return series
    # Before 0.3, only accepts had a time, and no undo was recorded.
    decided = {
        "accept": {run.uid: run.accepted_at for run in series.runs if run.accepted_at},
        "flag": dict.fromkeys(series.flags, UNDATED),
        "correction": dict.fromkeys(series.corrections, UNDATED),
    }
    # Release 0.1 recorded neither machines nor the form of its requests.
    first = {run.uid for run in series.runs if run.version == "0.1.0"}
    runs = [
        replace(run, machine=run.machine or UNKNOWN_MACHINE + series.runs[0].uid)
        if run.uid in first
        else run
        for run in series.runs
    ]
    was_asked = series.adaptations or (first and "source" not in series.settings)
    form = old_form(series.settings, written.get("adaptations")) if was_asked else None
    return replace(series, decided=series.decided or decided, runs=runs, adaptations=form)
