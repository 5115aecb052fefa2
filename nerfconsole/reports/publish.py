"""Writes the dashboard's pages into a folder, and touches no file that is not its own."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from nerfconsole.config import Config
from nerfconsole.errors import InputError
from nerfconsole.privacy import Scrub, scrubber
from nerfconsole.records import Progress
from nerfconsole.reports.atomic import replacing
from nerfconsole.reports.dashboard import as_index, entry
from nerfconsole.reports.disclosure import for_public
from nerfconsole.reports.evidence import gather
from nerfconsole.reports.pages import as_html
from nerfconsole.reports.report import build_report
from nerfconsole.store.connection import Store, snapshot
from nerfconsole.watch.status import model_status, model_statuses

_SIGNATURE = b'<meta name="generator" content="nerfconsole dashboard">'
_PAGE_NAME = re.compile(r"[a-z0-9-]+-[0-9a-f]{8}\.html")


def publish(
    store: Store,
    config: Config,
    folder: Path,
    *,
    names: Sequence[str] = (),
    text: bool = True,
    private: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> list[str]:
    """Returns the models' names. `private` shows the user's own prompts, notes and endpoints."""
    names = [model_status(store, config, name).name for name in dict.fromkeys(names)]
    names = names or [one.name for one in model_statuses(store, config)]
    if not names:
        raise InputError("No model is watched. Add one with `nerfconsole add PROVIDER/MODEL_ID`.")
    scrub = scrubber(config)
    links = {name: f"models/{_page_name(name, scrub)}" for name in names}
    pages = [folder / link for link in ("index.html", *links.values())]
    _check(folder, pages, overwrite)
    (folder / "models").mkdir(parents=True, exist_ok=True)
    entries = []
    for done, name in enumerate(names):
        if progress:
            progress(done, len(names), name)
        with snapshot(store):
            evidence = gather(store, config, name)
            shown = for_public(evidence, text=text, private=private)
            report = build_report(store, evidence, shown)
        _write(folder / links[name], as_html(report, scrub, in_dashboard=True))
        entries.append(entry(evidence, shown, links[name]))
    _write(pages[0], as_index(entries, scrub))
    # A page left from an earlier dashboard could still show what this one leaves out.
    for page in set((folder / "models").iterdir()) - set(pages):
        if _PAGE_NAME.fullmatch(page.name) and _is_ours(page):
            page.unlink()
    return names


def _page_name(model: str, scrub: Scrub) -> str:
    """Safe in an address and on any disk. The hash tells apart names that differ only in case."""
    words = re.findall("[a-z0-9]+", scrub(model).lower())
    digest = hashlib.sha256(model.encode()).hexdigest()
    return f"{'-'.join(words)[:60] or 'model'}-{digest[:8]}.html"


def _check(folder: Path, pages: list[Path], overwrite: bool) -> None:
    for each in (folder, folder / "models"):
        if os.path.lexists(each) and not each.is_dir():
            raise InputError(f"{each} is not a folder. Choose another place for the dashboard.")
    for page in pages:
        if os.path.lexists(page) and not overwrite and not _is_ours(page):
            raise InputError(
                f"{page} already exists, and is not a page of an earlier dashboard.\n"
                "Choose another folder, or pass --force."
            )


def _is_ours(page: Path) -> bool:
    if not page.is_file():
        return False
    with page.open("rb") as stream:
        return _SIGNATURE in stream.read(300)


def _write(page: Path, html: str) -> None:
    with replacing(page) as stream:
        stream.write(html.encode())
