"""Gathers from the store all that a model's report rests on."""

from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from nerfconsole.config import Config
from nerfconsole.providers.presets import PRESETS
from nerfconsole.records import (
    BASELINE_RUNS,
    GRADED,
    Incident,
    Mark,
    Model,
    Outcome,
    Panel,
    Progress,
    Run,
    RunStatus,
    Series,
    Verdict,
)
from nerfconsole.reports.periods import Period, named_periods, outcome_counts
from nerfconsole.store import decisions
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import series_panel
from nerfconsole.store.runs import series_runs
from nerfconsole.store.series import model_names, watched_series
from nerfconsole.verdicts.judge import what_if
from nerfconsole.verdicts.marks import series_marks
from nerfconsole.verdicts.periods import past_incidents
from nerfconsole.watch.status import ModelStatus, model_status

PRIVATE_SETTINGS = ("system", "extra_body")  # in the user's own words, or naming their account
EXCLUDED = [outcome for outcome in Outcome if outcome not in GRADED]


class Control(Struct, frozen=True):
    status: ModelStatus
    runs: list[Run]  # its usable ones


class Evidence(Struct, frozen=True, kw_only=True):
    name: str
    verdict: Verdict
    made_at: datetime
    models: int  # all that were ever watched or imported here
    model: Model | None
    controls: list[Control]
    series: Series | None = None
    other_series: int = 0
    panel: Panel | None = None
    runs: list[Run] = []  # ended ones
    periods: list[Period] = []  # before and after, or fewer
    past: list[Incident] = []
    marks: list[Mark] = []
    flags: dict[str, str] = {}
    corrections: int = 0
    recounts: dict[Outcome, Verdict] = {}  # with every excluded sample counted as this

    @property
    def provider(self) -> str | None:
        if self.series is None:
            return self.model.provider if self.model else None
        return str(self.series.settings.get("provider") or "") or None

    @property
    def source(self) -> str | None:
        """PROVIDER/MODEL_ID, where it is known."""
        asked = self.series.settings.get("model_id") if self.series else None
        asked = asked or (self.model.model_id if self.model else None)
        return f"{self.provider}/{asked}" if self.provider and asked else None

    @property
    def simulated(self) -> bool:
        return self.provider == "simulated"


def gather(store: Store, config: Config, name: str, progress: Progress | None = None) -> Evidence:
    """Call it inside a snapshot, so that a run that ends meanwhile is in all of it or none."""
    now = model_status(store, config, name)
    series, verdict = now.series, now.verdict
    runs = _ended_runs(store, series)
    past = past_incidents(runs, decisions.accepts(store, series.id) if series else ())
    periods = named_periods(runs, verdict)
    usable = [run for run in runs if run.usable]
    counts = outcome_counts(usable)
    recount = len(usable) >= BASELINE_RUNS and any(counts[outcome] for outcome in EXCLUDED)
    for period in periods:
        period.count(store, progress)
    recounts = {}
    if series and recount:
        recounts = {o: what_if(store, series.id, o) for o in (Outcome.WRONG, Outcome.CORRECT)}
    return Evidence(
        name=name,
        verdict=verdict,
        made_at=datetime.now(UTC),
        models=len({*config.models, *model_names(store)}),
        model=now.model,
        controls=_controls(store, config, name),
        series=series,
        other_series=len(watched_series(store, name)) - (series is not None),
        panel=series_panel(store, series) if series else None,
        runs=runs,
        periods=periods,
        past=past,
        marks=series_marks(store, series, runs) if series else [],
        flags=decisions.flags(store, series.id) if series else {},
        corrections=len(decisions.corrections(store, series.panel or "")) if series else 0,
        recounts=recounts,
    )


def _ended_runs(store: Store, series: Series | None) -> list[Run]:
    runs = series_runs(store, series.id) if series else []
    return [run for run in runs if run.status is not RunStatus.RUNNING]


def _controls(store: Store, config: Config, name: str) -> list[Control]:
    names = [model.name for model in config.models.values() if model.control and model.name != name]
    return [
        Control(status, [run for run in _ended_runs(store, status.series) if run.usable])
        for status in (model_status(store, config, control) for control in names)
    ]


class Disclosure(Struct, frozen=True, kw_only=True):
    """How much of the user's own material a report shows."""

    text: bool = True  # prompts, targets and replies
    items: bool = True  # their ids, which in a user's file can be the questions themselves
    endpoint: bool = True
    notes: bool = True  # and the reasons for flags


def for_public(evidence: Evidence, *, text: bool, private: bool) -> Disclosure:
    """Without `private`, only what anyone could have asked a public endpoint."""
    if private:
        return Disclosure(text=text)
    settings = evidence.series.settings if evidence.series else {}
    public_panel = evidence.panel is not None and not evidence.panel.private
    preset = PRESETS.get(evidence.provider or "")
    return Disclosure(
        # A reply may quote the system prompt, and a request holds both settings.
        text=text and public_panel and settings.keys().isdisjoint(PRIVATE_SETTINGS),
        items=public_panel,
        endpoint=settings.get("endpoint") in (None, preset.base_url if preset else None),
        notes=False,
    )


def redacted(evidence: Evidence, disclosure: Disclosure) -> Evidence:
    """A verdict's own words can quote replies and name items."""
    verdict = evidence.verdict
    withheld = evidence.panel is not None and any(item.withheld for item in evidence.panel.items)
    if withheld or not (disclosure.text and disclosure.items):
        findings = [replace(f, text=_up_to(", such as", f.text)) for f in verdict.findings]
        verdict = replace(verdict, findings=tuple(findings))
    if not disclosure.items:
        verdict = replace(verdict, sentence=_up_to(" Turned ", verdict.sentence))
    return replace(evidence, verdict=verdict)


def _up_to(words: str, text: str) -> str:
    return text.partition(words)[0].removesuffix(".") + "."
