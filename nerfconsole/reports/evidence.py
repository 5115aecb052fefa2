"""Gathers from the store all that a model's report rests on."""

from msgspec import Struct

from nerfconsole.config import Config
from nerfconsole.documents.disclosure import EVERYTHING, Disclosure
from nerfconsole.privacy import masker
from nerfconsole.records import (
    BASELINE_RUNS,
    GRADED,
    Fact,
    Incident,
    Outcome,
    Panel,
    Progress,
    Run,
    Series,
    Verdict,
)
from nerfconsole.reports.periods import Period, outcome_counts, read_period
from nerfconsole.runner.exposure import public_parts
from nerfconsole.store import decisions
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import series_panel
from nerfconsole.store.runs import series_runs
from nerfconsole.store.series import watched_series
from nerfconsole.verdicts.facts import series_facts
from nerfconsole.verdicts.judge import what_if
from nerfconsole.verdicts.periods import past_incidents, split_runs
from nerfconsole.watch.status import ModelStatus, model_status, series_of_verdict

EXCLUDED = [outcome for outcome in Outcome if outcome not in GRADED]


class Control(Struct, frozen=True):
    status: ModelStatus
    runs: list[Run]  # its usable ones


class Evidence(Struct, frozen=True, kw_only=True):
    name: str
    status: ModelStatus
    verdict: Verdict
    models: int  # that are watched now
    controls: list[Control]
    series: Series | None = None
    other_series: int = 0
    panel: Panel | None = None
    runs: list[Run] = []  # ended ones
    periods: list[Period] = []  # before and after, or fewer
    past: list[Incident] = []
    marks: list[Fact] = []
    flags: dict[str, str] = {}
    corrections: int = 0
    recounts: dict[Outcome, Verdict] = {}  # with every excluded sample counted as this

    @property
    def provider(self) -> str | None:
        if self.series is None:
            return self.status.model.provider if self.status.model else None
        return str(self.series.settings.get("provider") or "") or None

    @property
    def source(self) -> str | None:
        """PROVIDER/MODEL_ID, where it is known."""
        asked = self.series.settings.get("model_id") if self.series else None
        asked = asked or (self.status.model.model_id if self.status.model else None)
        return f"{self.provider}/{asked}" if self.provider and asked else None

    @property
    def simulated(self) -> bool:
        return self.provider == "simulated"


def gather(store: Store, config: Config, name: str, progress: Progress | None = None) -> Evidence:
    """Call it inside a snapshot, so that a run that ends meanwhile is in all of it or none."""
    now = model_status(store, config, name)
    series, verdict = series_of_verdict(store, now), now.verdict
    runs = _ended_runs(store, series)
    past = past_incidents(runs, decisions.accepts(store, series.id) if series else ())
    named = zip(("Baseline", "Present"), split_runs(runs, verdict), strict=True)
    periods = [read_period(store, title, own, progress) for title, own in named if own]
    usable = [run for run in runs if run.usable]
    counts = outcome_counts(usable)
    recount = len(usable) >= BASELINE_RUNS and any(counts[outcome] for outcome in EXCLUDED)
    recounts = {}
    if series and recount:
        recounts = {o: what_if(store, series.id, o) for o in (Outcome.WRONG, Outcome.CORRECT)}
    return Evidence(
        name=name,
        status=now,
        verdict=verdict,
        models=len({*config.models, name}),
        controls=_controls(store, config, name),
        series=series,
        other_series=len(watched_series(store, name)) - (series is not None),
        panel=series_panel(store, series) if series else None,
        runs=runs,
        periods=periods,
        past=past,
        marks=series_facts(store, series, runs) if series else [],
        flags=decisions.flags(store, series.id) if series else {},
        corrections=len(decisions.corrections(store, series.panel or "")) if series else 0,
        recounts=recounts,
    )


def _ended_runs(store: Store, series: Series | None) -> list[Run]:
    runs = series_runs(store, series.id) if series else []
    return [run for run in runs if run.has_ended]


def _controls(store: Store, config: Config, name: str) -> list[Control]:
    names = [model.name for model in config.models.values() if model.control and model.name != name]
    return [
        Control(status, [run for run in _ended_runs(store, status.series) if run.usable])
        for status in (model_status(store, config, control) for control in names)
    ]


def disclosure_for(
    store: Store, config: Config, evidence: Evidence, *, text: bool = True, private: bool = False
) -> Disclosure:
    """`private` shows the user's own material too, and `text=False` no prompt or reply at all."""
    shown = EVERYTHING - {"advice"} if private else public_parts(store, evidence.series)
    return Disclosure(shown if text else shown - {"text"}, masker(config))
