"""The tabs of a model's details, but for the grid of items."""

from functools import partial
from itertools import zip_longest

from msgspec import Struct
from msgspec.structs import replace
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Container, Horizontal, VerticalScroll
from textual.reactive import reactive
from textual.widget import Widget
from textual.widgets import TabPane

from nerfconsole.console.content import (
    BAD,
    KEY,
    LIVE,
    MUTED,
    WARN,
    bar,
    joined,
    keyed,
    line,
    lines,
    moment,
    paragraphs,
    plain,
    tokens,
    verdict_label,
)
from nerfconsole.console.history import History, ids
from nerfconsole.console.measures import Scale, measures_for
from nerfconsole.console.session import Session, in_thread
from nerfconsole.console.widgets.chart import Chart, Plot
from nerfconsole.console.widgets.labels import Label, TextPane
from nerfconsole.console.widgets.summary import changes_table, headline
from nerfconsole.console.widgets.table import Column, Table, widest
from nerfconsole.documents.blocks import Bullets, Fields, Histogram, Section
from nerfconsole.documents.terminal import TONES, as_text, histogram_lines
from nerfconsole.records import GRADED, Fact, Outcome, Run, RunStatus
from nerfconsole.reports.lengths import BINS, histograms, read_lengths
from nerfconsole.reports.wording import account, seconds, setting, span
from nerfconsole.store.tallies import Tally, probe_tallies
from nerfconsole.text import capitalised, date, dollars, percent, short_date, signed, whole
from nerfconsole.verdicts.facts import series_facts
from nerfconsole.verdicts.wording import clause

_LETTERS = {"served_model": "M", "cli_version": "C", "digest": "W"}  # others have their initial
_LONGEST_TREND = 120


class HistoryTab(TabPane):
    app: Session
    history: History | None = None

    async def show(self, history: History) -> None:
        raise NotImplementedError

    @property
    def run(self) -> Run | None:
        """The one under the cursor, in a tab that has such a cursor."""
        return None

    def step(self, runs: int) -> None:
        """Moves that cursor sideways."""


class ChartsTab(HistoryTab):
    def __init__(self, title: str) -> None:
        super().__init__(title)
        self._headline, self._reading, self._marks = Label(), Label(), Label()
        self._charts = [Chart(), Chart(), Chart()]
        self._runs: list[Run] = []
        self._cursor: int | None = None

    def compose(self) -> ComposeResult:
        yield self._headline
        yield Container(*self._charts, id="plots")
        yield self._reading
        yield VerticalScroll(self._marks, id="marks")

    async def show(self, history: History) -> None:
        def letter(fact: Fact) -> str:
            return _LETTERS.get(fact.kind, fact.kind[0].upper())

        found = await self.app.read(series_facts, history.series, history.runs)
        verdict, held = history.verdict, self.run
        runs = self._runs = [run for run in history.runs if run.usable]
        self._cursor = ids(runs).index(held.id) if held and held.id in ids(runs) else None
        marks = {fact.run: letter(fact) for fact in found}
        for chart, measure in zip_longest(self._charts, measures_for(verdict, runs)):
            chart.plot = Plot(measure, runs, verdict, marks) if measure else None
        self._headline.show(headline(verdict))
        legend = (
            plain(f"{letter(fact)} ", f"bold {WARN}")
            + plain(f"{short_date(fact.time)}, run {fact.run}: ", MUTED)
            + line(fact.text)
            for fact in reversed(found)
        )
        self._marks.show(lines(*legend))
        self.step(0)

    @property
    def run(self) -> Run | None:
        return None if self._cursor is None else self._runs[self._cursor]

    def step(self, runs: int) -> None:
        if runs and self._runs:
            wanted = len(self._runs) if self._cursor is None else self._cursor + runs
            self._cursor = min(max(wanted, 0), len(self._runs) - 1)
        for chart in self._charts:
            chart.cursor = self._cursor
        if run := self.run:
            when = plain(f"Run {run.number}, {moment(run.started_at)} UTC", KEY)
            then = verdict_label(run.verdict) if run.verdict else None
            self._reading.show(joined(when, then, keyed("`{open}` its items", MUTED)))
        else:
            hint = "`{left}` `{right}` read a run · shaded: the usual range · ┊ change began"
            self._reading.show(keyed(hint, MUTED))


class ProbeTrend(Struct, frozen=True):
    probe: str
    baseline: Tally
    present: Tally
    by_run: list[Tally]
    alarm: str  # its style, when the verdict names this probe


class ProbeTable(Table[ProbeTrend]):
    def key(self, record: ProbeTrend) -> str:
        return record.probe

    def layout_for(self, width: int) -> list[Column[ProbeTrend]]:
        name = widest((row.probe for row in self.records), 5, 24)
        gauge = width // 7
        trend = max(width - name - gauge - 33, 1)
        return [
            Column("PROBE", name, lambda row: line(row.probe or "–", "bold")),
            Column("BASELINE", 8, lambda row: plain(percent(row.baseline.accuracy)), right=True),
            Column("PRESENT", 7, lambda row: plain(percent(row.present.accuracy)), right=True),
            Column("", gauge, lambda row: bar(row.present.accuracy or 0, gauge)),
            Column("CHANGE", 6, _change, right=True),
            Column("BY RUN", trend, partial(_trend, trend), right=True),
        ]


def _change(row: ProbeTrend) -> Text:
    before, after = row.baseline.accuracy, row.present.accuracy
    if before is None or after is None:
        return plain("–", MUTED)
    change = signed(100 * (after - before), ".0f")
    return plain(f"⚑ {change}", row.alarm) if row.alarm else plain(change, MUTED)


def _trend(width: int, row: ProbeTrend) -> Text:
    # One run holds only a few of a probe's items, so its noise is that of as many coin flips.
    items = max((tally.graded for tally in row.by_run), default=0) or 1
    scale = Scale(row.baseline.accuracy or 0, items**-0.5)
    values = [tally.accuracy for tally in row.by_run[-width:]]
    return plain("".join(" " if v is None else scale.block(v) for v in values), f"{MUTED} {LIVE}")


class ProbesTab(HistoryTab):
    def compose(self) -> ComposeResult:
        yield from (ProbeTable(), Label())

    async def show(self, history: History) -> None:
        baseline, present = ids(history.baseline), ids(history.present)
        trend = ids(history.runs[-_LONGEST_TREND:])
        alarmed = {effect.probe for effect in history.verdict.effects if effect.alarmed}
        tallies = await self.app.read(probe_tallies, [*baseline, *present, *trend])
        found = [
            ProbeTrend(
                probe,
                sum((by_run.get(run, Tally()) for run in baseline), Tally()),
                sum((by_run.get(run, Tally()) for run in present), Tally()),
                [by_run.get(run, Tally()) for run in trend],
                TONES[history.verdict.state] if probe in alarmed else "",
            )
            for probe, by_run in sorted(tallies.items())
        ]
        self.query_one(ProbeTable).show(found)
        periods = [
            plain(f"{name} {percent(sum(own, Tally()).accuracy, 1)}")
            + plain(f", over {span(runs)}", MUTED)
            for name, runs, own in (
                ("Baseline", history.baseline, [row.baseline for row in found]),
                ("Present", history.present, [row.present for row in found]),
            )
            if runs and any(tally.graded for tally in own)
        ]
        if any(item.open_ended for item in history.items.values()):
            periods.append(plain("Prompts with no right answer get no score."))
        caution = plain("A probe has few items: only ⚑ marks an alarm.", MUTED)
        self.query_one(Label).show(lines(*periods, caution))


class _Counts(Struct, frozen=True):
    """Accuracy is the right over the right and the wrong, and the rest is in neither."""

    right: int
    wrong: int
    others: dict[str, int]

    @classmethod
    def of(cls, run: Run) -> "_Counts":
        summary, (answered, of_open) = run.summary, run.summary.open_ended
        right = summary.outcomes[Outcome.CORRECT] - answered
        others = {o.replace("_", " "): n for o, n in summary.outcomes.items() if o not in GRADED}
        others = {"answered, with no right answer": of_open, **others}
        return cls(right, summary.graded - of_open - right, {o: n for o, n in others.items() if n})


class RunTable(Table[Run]):
    def key(self, record: Run) -> int:
        return record.id

    def words(self, record: Run) -> str:
        return f"{record.number} {moment(record.started_at)} {_verdict_then(record).plain}"

    def layout_for(self, width: int) -> list[Column[Run]]:
        columns: list[Column[Run]] = [
            Column("RUN", 4, lambda run: plain(str(run.number)), right=True),
            Column("STARTED, UTC", 12, lambda r: plain(moment(r.started_at), MUTED), right=True),
            Column("VERDICT THEN", 14, _verdict_then),
            Column("RIGHT", 5, lambda run: plain(whole(_Counts.of(run).right)), right=True),
            Column("WRONG", 5, lambda run: plain(whole(_Counts.of(run).wrong)), right=True),
            Column("SCORE", 5, lambda r: plain(percent(r.summary.accuracy), "bold"), right=True),
            Column("UNSCORED", 8, _unscored, right=True),
            Column("TOKENS", 6, lambda run: plain(tokens(run.summary.output_tokens)), right=True),
            Column("LATENCY", 7, lambda run: plain(seconds(run.summary.latency_ms)), right=True),
            Column("COST", 8, _cost, right=True),
        ]
        return columns if width >= 95 else columns[:-2]


def _verdict_then(run: Run) -> Text:
    if run.status is RunStatus.RUNNING or run.paused:
        return plain("paused" if run.paused else "running", WARN if run.paused else LIVE)
    return verdict_label(run.verdict) if run.verdict else plain("–", MUTED)


def _unscored(run: Run) -> Text:
    return plain(whole(sum(_Counts.of(run).others.values())), MUTED)


def _cost(run: Run) -> Text:
    return plain(dollars(run.summary.cost_usd) if run.summary.cost_usd else "–", MUTED)


class RunsTab(HistoryTab):
    def compose(self) -> ComposeResult:
        about = TextPane(id="about")
        about.can_focus = False
        yield from (RunTable(), about)

    async def show(self, history: History) -> None:
        self.query_one(RunTable).show(history.runs[::-1])

    @property
    def run(self) -> Run | None:
        return self.query_one(RunTable).selected

    @on(Table.Moved)
    def _describe(self) -> None:
        if (run := self.run) is None:
            return
        summary, counts = run.summary, _Counts.of(run)
        every = {"right": counts.right, "wrong": counts.wrong, **counts.others}
        facts = joined(
            *(plain(f"{count:,} {word}") for word, count in every.items() if count),
            line(f"served by {summary.served_model}", MUTED, 60) if summary.served_model else None,
            line(f"CLI {run.cli_version}", MUTED, 30) if run.cli_version else None,
        )
        error = line(f"✕ {run.error}", BAD) if run.error else None
        said = lines(facts, error, line(run.verdict.headline) if run.verdict else None)
        extent = self.query_one(RunTable).extent
        self.query_one(TextPane).show(f"Run {run.number}", said, f"runs: {extent}")


class EvidenceTab(HistoryTab):
    def compose(self) -> ComposeResult:
        yield VerticalScroll(Label())

    async def show(self, history: History) -> None:
        verdict, series = history.verdict, history.series
        confirmed = [change.confirmed for change in verdict.changes if change.confirmed]
        lists = {
            "Against the baseline": [
                capitalised(clause(effect)) + " ⚑" * effect.alarmed for effect in verdict.effects
            ],
            "Confirmed by the runs after the alarm": [capitalised(clause(e)) for e in confirmed],
            "Flagged items": [f"{history.title(i)} ⚑ {why}" for i, why in history.flags.items()],
            "Without them": [verdict.unflagged.headline] if verdict.unflagged else [],
        }
        settings = {**series.settings, "series": series.key}
        fixed = Fields([(name, setting(value)) for name, value in settings.items()])
        named = replace(
            verdict,
            changes=(),
            turned_wrong=tuple(map(history.title, verdict.turned_wrong)),
            turned_right=tuple(map(history.title, verdict.turned_right)),
        )
        sections = [
            *account(named),
            *(Section(title, [Bullets(entries)]) for title, entries in lists.items()),
            Section(f"Held fixed since {date(series.created_at)}", [fixed]),
        ]
        has_proof = verdict.lead or any(finding.proof for finding in verdict.findings)
        hint = keyed("`{open}` shows the replies that prove it.", MUTED) if has_proof else None
        table = changes_table(verdict, dated=True) if verdict.changes else None
        self.query_one(Label).show(
            paragraphs(lines(headline(verdict), hint), table, as_text(sections))
        )


class HistogramView(Widget):
    histogram: reactive[Histogram | None] = reactive(None)

    def render(self) -> Text:
        if (histogram := self.histogram) is None:
            return Text()
        stretch = max(self.size.width // BINS, 1)
        height = min(max((self.size.height - 3) // len(histogram.rows) - 1, 1), 12)
        return lines(*histogram_lines(histogram, height, stretch))


class TokensTab(HistoryTab):
    def compose(self) -> ComposeResult:
        yield from (Horizontal(*(HistogramView() for _ in range(3))), Label())

    async def show(self, history: History) -> None:
        lengths = await self.app.read(
            read_lengths, history.baseline, history.present, history.verdict
        )
        found = await in_thread(histograms, lengths)
        for view, histogram in zip_longest(self.query(HistogramView), found):
            view.histogram = histogram
        self.on_resize()
        about = "A spike fits a limit on the server; a tail, some replies served another way."
        self.query_one(Label).show(plain(about if found else "No reply has a token count.", MUTED))

    def on_resize(self) -> None:
        room = max(self.app.size.width // (BINS + 2), 1)
        for place, view in enumerate(self.query(HistogramView)):
            view.display = view.histogram is not None and place < room
