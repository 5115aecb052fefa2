"""What a .zip export holds beside its samples. Export writes it, and import reads it."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

from nerfconsole.records import Adaptations, RunStatus

BUNDLE_FORMAT = 1
MANIFEST_FILE = "manifest.json"
SAMPLES_FILE = "samples.jsonl"
CHECKSUMS_FILE = "SHA256SUMS"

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
    follow_up: dict[str, tuple[_Count, _Count]] = {}  # correct and graded fresh samples, by item
    machine: Annotated[str, Meta(max_length=200)] | None = None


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
