"""Writes a model's report or samples to a file, in the format that its suffix names."""

import io
import os
from pathlib import Path
from typing import BinaryIO, Literal

from nerfconsole.config import Config
from nerfconsole.documents.files import check_free, replacing
from nerfconsole.documents.html import as_html
from nerfconsole.documents.markdown import as_markdown
from nerfconsole.errors import InputError
from nerfconsole.exchange.bundle_export import write_bundle
from nerfconsole.exchange.contents import Contents
from nerfconsole.exchange.samples_export import write_samples
from nerfconsole.privacy import scrubber
from nerfconsole.records import Progress
from nerfconsole.reports.evidence import disclosure_for, gather
from nerfconsole.reports.report import build_report
from nerfconsole.store.connection import Store, snapshot
from nerfconsole.watch.status import model_status

SUFFIXES = (".md", ".html", ".csv", ".jsonl", ".zip")


def export(
    store: Store,
    config: Config,
    model: str,
    path: Path,
    *,
    text: bool = True,
    include_private: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> int | None:
    """`text=False` leaves out prompts and replies. Returns how many samples, if it holds any."""
    model_status(store, config, model)  # refuses an unknown name
    check_destination(path, overwrite)
    contents = contents_of(store, model, path, text)
    with replacing(Path(os.path.realpath(path))) as stream, snapshot(store):
        if contents and not include_private:
            contents.check_no_secret(config, scrubber(config))
        samples = _write(
            store, config, model, path.suffix.lower(), stream, text, include_private, progress
        )
        check_destination(path, overwrite)  # a long export gives another file time to appear
    return samples


def contents_of(store: Store, model: str, path: Path, text: bool) -> Contents | None:
    """None for a report, which holds no samples."""
    suffix = path.suffix.lower()
    return None if suffix in (".md", ".html") else Contents(store, model, suffix == ".zip", text)


def check_destination(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(
            f"The name '{path.name}' does not tell the format.\n"
            "End it in .md or .html (the report), .csv or .jsonl (the samples), or .zip (both)."
        )
    check_free(path, overwrite)


def _write(
    store: Store,
    config: Config,
    model: str,
    suffix: str,
    stream: BinaryIO,
    text: bool,
    include_private: bool,
    progress: Progress | None,
) -> int | None:
    scrub = scrubber(config)
    if suffix in (".csv", ".jsonl"):
        lines = io.TextIOWrapper(stream, "utf-8", newline="")
        kind: Literal["csv", "jsonl"] = "csv" if suffix == ".csv" else "jsonl"
        samples = write_samples(
            store, model, lines, kind, text=text, scrub=scrub, progress=progress
        )
        lines.detach()
        return samples
    evidence = gather(store, config, model, progress)
    report = build_report(store, evidence)
    shown = disclosure_for(store, config, evidence, text=text, private=include_private)
    if suffix == ".zip":
        reports = {"report.md": as_markdown(report, shown), "report.html": as_html(report, shown)}
        return write_bundle(
            store, model, stream, text=text, extra_files=reports, scrub=scrub, progress=progress
        )
    stream.write((as_markdown if suffix == ".md" else as_html)(report, shown).encode())
    return None
