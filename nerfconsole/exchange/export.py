"""Writes a model's report or samples to a file, in the format that its suffix names."""

import io
import os
from pathlib import Path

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

_REPORTS = {".md": as_markdown, ".html": as_html}
SUFFIXES = (*_REPORTS, ".csv", ".jsonl", ".zip")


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
    suffix, samples = path.suffix.lower(), None
    contents = contents_of(store, model, path, text, progress)

    def report_as(*suffixes: str) -> dict[str, str]:
        evidence = gather(store, config, model, progress)
        report = build_report(store, evidence)
        shown = disclosure_for(store, config, evidence, text=text, private=include_private)
        return {f"report{own}": _REPORTS[own](report, shown) for own in suffixes}

    with replacing(Path(os.path.realpath(path))) as stream, snapshot(store):
        if contents and not include_private:
            contents.check_no_secret(config)
        if contents is None:
            stream.writelines(page.encode() for page in report_as(suffix).values())
        elif contents.bundle:
            samples = write_bundle(contents, stream, report_as(*_REPORTS))
        else:
            lines = io.TextIOWrapper(stream, "utf-8", newline="")
            samples = write_samples(contents, lines, as_csv=suffix == ".csv")
            lines.detach()
        check_destination(path, overwrite)  # a long export gives another file time to appear
    return samples


def contents_of(
    store: Store, model: str, path: Path, text: bool, progress: Progress | None = None
) -> Contents | None:
    """None for a report, which holds no samples."""
    suffix, scrub = path.suffix.lower(), scrubber(store.home.config())
    return (
        None
        if suffix in _REPORTS
        else Contents(store, model, suffix == ".zip", text, scrub, progress)
    )


def check_destination(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(
            f"The name '{path.name}' does not tell the format.\n"
            "End it in .md or .html (the report), .csv or .jsonl (the samples), or .zip (both)."
        )
    check_free(path, overwrite)
