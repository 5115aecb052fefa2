"""The report for a vendor. It opens as a bug report does, and folds the rest of its evidence."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from msgspec.structs import replace

from nerfconsole.documents.blocks import (
    Block,
    Bullets,
    Code,
    Document,
    Example,
    Fields,
    Line,
    Paragraph,
    Private,
    Section,
    byline,
)
from nerfconsole.records import BASELINE_RUNS, FINDING_NAMES, State, Verdict
from nerfconsole.reports import context, results
from nerfconsole.reports.charts import charts
from nerfconsole.reports.evidence import Evidence
from nerfconsole.reports.examples import examples, proofs
from nerfconsole.reports.lengths import read_lengths
from nerfconsole.reports.wording import account, badges, changes_table, finding_line, span
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, date
from nerfconsole.verdicts.periods import split_runs
from nerfconsole.verdicts.wording import fresh_fact, new_model_at

SIMULATED = "Simulated model: these figures say nothing about any real model."
_YEARLY_FALSE_ALARMS = 0.05  # the ceiling that the verdict's benchmark holds the rule to

_ASKS = {
    State.DEGRADED: "Please tell us what changed in how this model is served, and restore it.",
    State.CHANGED: "Please tell us what changed in how this model is served.",
    State.IMPROVED: "Please tell us what changed in how this model is served.",
}
_ASK_OF_FINDING = "Please look into the requests above, and tell us the cause."
_HOW_TO_QUOTE = "The sender's prompts and replies are left out. `--include-private` puts them in."


def build_report(store: Store, evidence: Evidence) -> Document:
    verdict = evidence.verdict
    lengths = read_lengths(store, *split_runs(evidence.runs, verdict), verdict)
    shown, how_chosen = examples(store, evidence)
    shown += [proof for finding in verdict.findings for proof in proofs(store, evidence, finding)]
    folded: dict[str, Iterable[Block]] = {
        "All that was measured": [
            *results.effects(evidence),
            *account(replace(verdict, changes=())),
            *results.baseline_and_present(evidence),
        ],
        "Examples in full": [*([Paragraph(how_chosen)] if how_chosen else []), *shown],
        "Every item, run by run": results.grids(store, evidence, lengths),
        "Length of the replies": results.spread(evidence, lengths),
        "Scores by probe": results.probe_scores(evidence),
        "Flagged items": results.flagged(evidence),
        "Excluded samples": results.excluded(evidence),
        "Control model": results.controls(evidence),
        "What was held fixed": context.held_fixed(evidence),
        "Dates and latest runs": [*context.dates(evidence), *context.latest_runs(evidence)],
        "Method and limits": _method(evidence),
    }
    return Document(
        title=(Code(evidence.name), f": {_title(verdict)}"),
        badges=badges(evidence.status),
        caution=SIMULATED if evidence.simulated else None,
        opening=list(_opening(evidence, next(iter(shown), None))),
        sections=[
            Section("History", charts(evidence)),
            *(Section(title, list(blocks), folded=True) for title, blocks in folded.items()),
        ],
        byline=byline(datetime.now(UTC)),
    )


def _title(verdict: Verdict) -> str:
    if verdict.findings and not verdict.open_incident:
        return f"A fault in its replies ({FINDING_NAMES[verdict.findings[0].kind]})"
    return verdict.headline.removesuffix(".")


def _opening(evidence: Evidence, example: Example | None) -> Iterator[Block]:
    """As a good bug report opens: what, how much, one example, where, and what we ask."""
    verdict, lead = evidence.verdict, evidence.verdict.lead
    yield Paragraph(tuple((line, " ") for line in _summary(evidence)))
    if lead:
        beside = verdict.effect_on("output_tokens" if lead.signal == "accuracy" else "accuracy")
        yield changes_table(
            [lead, *([beside] if beside and beside.is_clear and beside != lead else [])]
        )
    if example:
        yield example
    if series := evidence.series:
        settings = [
            (f"{name.replace('_', ' ')} ", context.setting_line(name, value), "; ")
            for name, value in series.settings.items()
            if name not in ("provider", "model_id", "endpoint", "panel")
        ]
        address = series.settings.get("endpoint")
        at = (" at ", context.setting_line("endpoint", address)) if address else ""
        rows: list[tuple[str, Line]] = [
            ("Model", (Code(evidence.source or evidence.name), at)),
            ("Settings", (*settings, "otherwise the defaults" if settings else "the defaults")),
        ]
        if ask := _ASKS.get(verdict.state, _ASK_OF_FINDING if verdict.findings else None):
            rows.append(("What we ask", ask))
        yield Fields(rows)
    if example:
        yield Private(None, "text", Paragraph(_HOW_TO_QUOTE, aside=True))


def _summary(evidence: Evidence) -> Iterator[Line]:
    verdict = evidence.verdict
    yield f"The verdict is {verdict.label}{', and stale' if evidence.status.stale else ''}."
    if verdict.findings and not verdict.open_incident:
        yield verdict.headline
    yield from map(finding_line, verdict.findings)
    if evidence.runs and evidence.series:
        samples = counted(sum(run.summary.samples for run in evidence.runs), "sample")
        source = "imported from a file" if evidence.series.imported else "of one frozen panel"
        yield f"It rests on {samples} {source}, in {span(evidence.runs)}."
    if verdict.lead and (fact := new_model_at(verdict, verdict.lead) or fresh_fact(verdict)):
        yield f"The {fact.text} on {date(fact.time)}."
    yield from (caveat.text for caveat in verdict.caveats if caveat.leads and caveat.text)
    if verdict.provisional:
        yield "Later runs may still withdraw it."
    if evidence.past:
        yield f"See the dates for {counted(len(evidence.past), 'earlier incident')}."
    if any(recount.state is not verdict.state for recount in evidence.recounts.values()):
        yield "This depends on how excluded samples are counted; see below."


def _method(evidence: Evidence) -> Iterator[Block]:
    yield Paragraph(
        "The same items are asked in every run and graded by code, with no model as judge."
        if not (evidence.series and evidence.series.imported)
        else "The outcomes are those of the imported file."
    )
    yield Paragraph(
        "Accuracy is correct over correct, wrong and unparsed samples. Each run is compared, item"
        f" by item, with all the runs before it, of which {BASELINE_RUNS} make the least baseline."
        " Evidence of a lasting shift builds up over runs as a likelihood ratio, averaged over the"
        " shift's size and start. It allows for whole days being noisy, and no single run can"
        " raise an alarm. An alarm also needs a shift that is large enough to matter. The"
        " thresholds were recorded when the series was first judged, and allow for looking after"
        " every run and at all signals at once."
    )
    yield Bullets(list(_limits(evidence)))


def _limits(evidence: Evidence) -> Iterator[Line]:
    yield _multiplicity(evidence)
    yield (
        "The thresholds were set by simulation, and carry no mathematical guarantee. Noise that"
        " is far larger or longer-lasting than was simulated raises more false alarms."
    )
    yield "A change from before the first run is invisible, as is one that these items do not test."
    if evidence.verdict.open_incident:
        yield (
            "This shows that replies changed, and not why: weights, settings, routing and hidden"
            " prompts all look alike from outside. The start of the change is an estimate."
        )
    else:
        yield "No alarm is no proof that nothing changed: a small or recent shift can still hide."
    if evidence.verdict.provisional:
        yield (
            "The alarm is provisional because its baseline or its evidence lies within one day,"
            " and runs of one day share that day's noise."
        )


def _multiplicity(evidence: Evidence) -> str:
    models, others = evidence.models, evidence.other_series
    text = (
        f"{counted(models, 'model')} {'was' if models == 1 else 'were'} being watched."
        " In simulation, with ordinary day-to-day noise, a year of daily"
        f" runs gives an unchanged model at most a {_YEARLY_FALSE_ALARMS:.0%} chance of a false"
        " alarm."
    )
    if models > 1:
        chance = min(0.99, 1 - (1 - _YEARLY_FALSE_ALARMS) ** models)
        text += f" Among {models:,} models, the chance of at least one is up to {chance:.0%}."
    if others:
        text += f" This model has {others:,} other series, with other settings, not shown here."
    return text
