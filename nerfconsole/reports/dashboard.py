"""The dashboard's front page: every model's verdict and history, and their scores side by side."""

from collections import Counter, defaultdict
from datetime import UTC, datetime

from msgspec import Struct

from nerfconsole.privacy import Scrub
from nerfconsole.records import Effect, State, Verdict
from nerfconsole.reports import context
from nerfconsole.reports.charts import Chart
from nerfconsole.reports.disclosure import Shown
from nerfconsole.reports.evidence import Evidence
from nerfconsole.reports.pages import render
from nerfconsole.reports.wording import UNKNOWN, byline, effect_on, size, span
from nerfconsole.text import counted, percent, signed, whole
from nerfconsole.verdicts.phrases import date

_WORST_FIRST = (
    *(State.DEGRADED, State.CHANGED, State.WATCH, State.UNRELIABLE),
    *(State.IMPROVED, State.STABLE, State.BASELINE),
)
_MOST_PROBES = 24
_LEAST_SE_ITEMS = 1.5  # with no item that differs, the error is unknown and not zero


class Entry(Struct, frozen=True, kw_only=True):
    """One model. The figures are of its present runs: since a change, or else the latest few."""

    name: str
    link: str
    source: str
    simulated: bool
    verdict: Verdict
    charts: list[Chart]
    figures: list[tuple[str, str]]  # accuracy and tokens, each with its change
    runs: int
    last_run: str
    present: str
    questions: str | frozenset[str]  # equal for models that were asked the same
    panel: str
    accuracy: float | None
    by_probe: dict[str, float]
    by_item: dict[str, float]


class Ranking(Struct, frozen=True):
    title: str
    probes: list[str]
    rows: list[tuple[Entry, str]]  # each with its difference from the first


def entry(evidence: Evidence, shown: Shown, link: str) -> Entry:
    series, panel, verdict = evidence.series, evidence.panel, evidence.verdict
    present = evidence.periods[-1] if evidence.periods else None
    items = present.items if present else {}
    accuracy, tokens = (effect_on(verdict.effects, each) for each in ("accuracy", "output_tokens"))
    return Entry(
        name=evidence.name,
        link=link,
        source=evidence.source or "imported",
        simulated=evidence.simulated,
        verdict=verdict,
        charts=context.charts(evidence, shown),
        figures=[
            (
                percent(present.accuracy if present else None),
                signed(100 * accuracy.change) if accuracy else "",
            ),
            (
                whole(present.tokens if present else None),
                signed(tokens.change, ",.0%") if tokens else "",
            ),
        ],
        runs=len(evidence.runs),
        last_run=date(evidence.runs[-1].started_at) if evidence.runs else UNKNOWN,
        present=span(present.runs) if present else "",
        questions=(series and series.panel) or frozenset(items),
        panel=f"Panel {panel.name}, {counted(len(panel.items), 'item')}"
        if panel
        else f"Imported, {counted(len(items), 'item')} with the same ids",
        accuracy=present.accuracy if present else None,
        by_probe={p: right / of for p, (right, of) in present.scores().items()} if present else {},
        by_item={
            item: tally.correct / tally.graded for item, tally in items.items() if tally.graded
        },
    )


def as_index(entries: list[Entry], scrub: Scrub) -> str:
    entries = sorted(entries, key=lambda each: _WORST_FIRST.index(each.verdict.state))
    alike = defaultdict(list)
    for each in entries:
        if each.by_item:
            alike[each.questions].append(each)
    return render(
        "dashboard.html",
        scrub,
        in_dashboard=True,
        entries=entries,
        title=counted(len(entries), "model"),
        states=Counter(each.verdict.state for each in entries),
        rankings=[_ranking(group) for group in sorted(alike.values(), key=len, reverse=True)],
        byline=byline(datetime.now(UTC)),
    )


def _ranking(entries: list[Entry]) -> Ranking:
    first, *others = sorted(entries, key=lambda each: -(each.accuracy or 0))
    probes = sorted({probe for each in entries for probe in each.by_probe})
    return Ranking(
        first.panel,
        probes if 1 < len(probes) <= _MOST_PROBES else [],
        [(first, ""), *((each, size(_difference(first, each))) for each in others)],
    )


def _difference(first: Entry, other: Entry) -> Effect | None:
    # Imported here because scipy is slow to load, and a lone model needs none of it.
    import numpy as np

    from nerfconsole.stats.paired import paired_estimate

    if len(shared := sorted(first.by_item.keys() & other.by_item.keys())) < 2:
        return None
    found = paired_estimate(
        np.array([other.by_item[item] - first.by_item[item] for item in shared])
    )
    low, high = found._replace(se=max(found.se, _LEAST_SE_ITEMS / len(shared))).interval()
    return Effect(
        signal="accuracy", unit="points", change=found.mean, low=max(low, -1), high=min(high, 1)
    )
