"""The dashboard: a front page of all models, and a report on each. It touches no other file."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from nerfconsole.config import Config
from nerfconsole.documents.blocks import Block, Chart, Private, Toned, byline, plain
from nerfconsole.documents.disclosure import Disclosure, disclosed
from nerfconsole.documents.files import replacing
from nerfconsole.documents.html import as_html, render
from nerfconsole.errors import InputError
from nerfconsole.privacy import Scrub, scrubber
from nerfconsole.records import ALARMS, GLYPHS, Effect, Progress, State, Verdict
from nerfconsole.reports.charts import charts
from nerfconsole.reports.evidence import Evidence, disclosure_for, gather
from nerfconsole.reports.periods import Period
from nerfconsole.reports.report import build_report
from nerfconsole.reports.wording import UNKNOWN, account, badges, sized, span
from nerfconsole.store.connection import Store, snapshot
from nerfconsole.store.tallies import item_tallies
from nerfconsole.text import counted, date, percent, whole
from nerfconsole.watch.status import chosen_statuses, worst_first

_SIGNATURE = b'<meta name="generator" content="nerfconsole dashboard">'
_PAGE_NAME = re.compile(r"[a-z0-9-]+-[0-9a-f]{8}\.html")
_FIGURES = ("Baseline accuracy", "Present accuracy", "Last run's accuracy", "Last run's tokens")
_MOST_PROBES = 24


class Entry(Struct, frozen=True, kw_only=True):
    """One model. Its scores are of its present runs: since a change, or else the latest few."""

    name: str
    link: str
    source: str
    simulated: bool
    verdict: Verdict
    badges: list[Toned]
    stale: bool
    account: list[Block]
    since: str
    charts: list[Chart]
    figures: list[tuple[str, str]]  # under _FIGURES, each with the runs that it covers
    questions: str | frozenset[str]  # equal for models that were asked the same
    panel: str
    present: Period
    by_item: dict[str, float]


class Leaderboard(Struct, frozen=True):
    title: str
    probes: list[str]
    rows: list[tuple[Entry, str]]  # each with its difference from the first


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
    names = [status.name for status in chosen_statuses(store, config, names)]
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
            disclosure = disclosure_for(store, config, evidence, text=text, private=private)
            if not private and evidence.series and "http://" in str(evidence.series.settings):
                # A report may name a port on this machine, but a public page has no use for one.
                disclosure = replace(disclosure, shown=disclosure.shown - {"address"})
            report = build_report(store, evidence)
            entries.append(_entry(store, evidence, disclosure, links[name]))
        _write(folder / links[name], as_html(report, disclosure, in_dashboard=True))
    _write(pages[0], _as_index(entries))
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
    for place in (folder, folder / "models"):
        if os.path.lexists(place) and not place.is_dir():
            raise InputError(f"{place} is not a folder. Choose another place for the dashboard.")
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


def _entry(store: Store, evidence: Evidence, disclosure: Disclosure, link: str) -> Entry:
    series, panel = evidence.series, evidence.panel
    periods = {period.name: period for period in evidence.periods}
    present = evidence.periods[-1] if periods else Period("Present", [])
    items = item_tallies(store, [run.id for run in present.runs])
    figures = [
        (percent(periods[name].accuracy, 1), counted(len(periods[name].runs), "run"))
        if name in periods
        else (UNKNOWN, "")
        for name in ("Baseline", "Present")
    ]
    if evidence.runs:
        last = evidence.runs[-1]
        figures += [(percent(last.accuracy, 1), date(last.started_at))]
        figures += [(whole(last.output_tokens), "")]
    else:
        figures += [(UNKNOWN, "")] * 2
    title = f"Imported, {counted(len(items), 'item')} with the same ids"
    if panel:
        named = disclosed(("Panel ", Private(panel.name, "name", "of its own")), disclosure)
        title = f"{plain(named)}, {counted(len(panel.items), 'item')}"
    probes = {
        plain(disclosed(Private(probe, "name", f"Probe {place}"), disclosure)): tally
        for place, (probe, tally) in enumerate(sorted(present.probes.items()), 1)
    }
    return Entry(
        name=disclosed(evidence.name, disclosure),
        link=link,
        source=disclosed(evidence.source or "imported", disclosure),
        simulated=evidence.simulated,
        verdict=evidence.verdict,
        badges=badges(evidence.status),
        stale=evidence.status.stale,
        account=disclosed(account(evidence.verdict), disclosure),
        since=_since(evidence),
        charts=disclosed(charts(evidence), disclosure),
        figures=figures,
        questions=series.panel if series and series.panel else frozenset(items),
        panel=title,
        present=Period(present.name, present.runs, probes=probes),
        by_item={item: t.accuracy for item, t in items.items() if t.accuracy is not None},
    )


def _since(evidence: Evidence) -> str:
    """When the change began or, with none, the verdict. A stable one dates from its last alarm."""
    if evidence.verdict.open_incident and (lead := evidence.verdict.lead):
        return date(lead.since)
    if not evidence.runs:
        return UNKNOWN
    state, began = evidence.verdict.state, evidence.verdict.since
    states = set(State) - set(ALARMS) if state is State.STABLE else {state}
    runs = [run for run in evidence.runs[::-1] if began is None or run.started_at >= began]
    alike = takewhile(lambda run: run.verdict and run.verdict.state in states, runs)
    return date(min((run.started_at for run in alike), default=evidence.runs[-1].started_at))


def _as_index(entries: list[Entry]) -> str:
    entries = sorted(entries, key=lambda entry: worst_first(entry.verdict))
    alike = defaultdict(list)
    for entry in entries:
        if entry.by_item:
            alike[entry.questions].append(entry)
    return render(
        "dashboard.html",
        in_dashboard=True,
        entries=entries,
        figures=_FIGURES,
        span=span,
        title=counted(len(entries), "model"),
        counts=_counts(entries),
        rankings=[_ranking(group) for group in sorted(alike.values(), key=len, reverse=True)],
        byline=byline(datetime.now(UTC)),
    )


def _counts(entries: list[Entry]) -> list[Toned]:
    states = Counter(entry.verdict.state for entry in entries)
    counts = [Toned(f"{GLYPHS[state]} {count} {state}", state) for state, count in states.items()]
    if findings := sum(len(entry.verdict.findings) for entry in entries):
        counts.append(Toned(f"⚑ {counted(findings, 'finding')}", State.WATCH))
    if stale := sum(entry.stale for entry in entries):
        counts.append(Toned(f"{stale} stale", State.WATCH))
    return counts


def _ranking(entries: list[Entry]) -> Leaderboard:
    first, *others = sorted(entries, key=lambda entry: -(entry.present.accuracy or 0))
    probes = sorted({probe for entry in entries for probe in entry.present.probes})
    return Leaderboard(
        first.panel,
        probes if 1 < len(probes) <= _MOST_PROBES else [],
        [(first, ""), *((entry, sized(_difference(first, entry))) for entry in others)],
    )


def _difference(first: Entry, other: Entry) -> Effect | None:
    # Imported here because scipy is slow to load, and a lone model needs none of it.
    import numpy as np

    from nerfconsole.stats.paired import LEAST_SE_ITEMS, paired_estimate

    if len(shared := sorted(first.by_item.keys() & other.by_item.keys())) < 2:
        return None
    estimate = paired_estimate(np.array([other.by_item[i] - first.by_item[i] for i in shared]))
    low, high = estimate._replace(se=max(estimate.se, LEAST_SE_ITEMS / len(shared))).interval()
    return Effect(
        signal="accuracy", unit="points", change=estimate.mean, low=max(low, -1), high=min(high, 1)
    )
