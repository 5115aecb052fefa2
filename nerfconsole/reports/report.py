"""The report for a vendor: the finding, the evidence for it, and what it cannot show."""

from collections.abc import Iterator

from nerfconsole.records import BASELINE_RUNS, State
from nerfconsole.reports import context, results
from nerfconsole.reports.document import Block, Bullets, Document, Line, Paragraph, Section
from nerfconsole.reports.evidence import Disclosure, Evidence, redacted
from nerfconsole.reports.examples import examples, proofs
from nerfconsole.reports.lengths import read_lengths
from nerfconsole.reports.wording import byline, span
from nerfconsole.store.connection import Store
from nerfconsole.text import counted
from nerfconsole.verdicts.periods import split_runs

SIMULATED = "Simulated model: these figures say nothing about any real model."
_YEARLY_FALSE_ALARMS = 0.05  # the ceiling that the verdict's benchmark holds the rule to

_OPENINGS = {
    State.BASELINE: "There is no finding yet.",
    State.STABLE: "Nothing was found.",
    State.WATCH: "Nothing is established.",
    State.UNRELIABLE: "There is no finding at present.",
    State.CHANGED: "The model's behaviour changed.",
    State.DEGRADED: "Accuracy fell.",
    State.IMPROVED: "Accuracy rose.",
}


def build_report(store: Store, evidence: Evidence, disclosure: Disclosure) -> Document:
    evidence = redacted(evidence, disclosure)
    lengths = read_lengths(store, *split_runs(evidence.runs, evidence.verdict), evidence.verdict)
    sections = {
        "Findings": proofs(store, evidence, disclosure),
        "History": context.charts(evidence, disclosure),
        "Baseline and present": results.baseline_and_present(evidence),
        "Effects": results.effects(evidence),
        "Every item, run by run": results.grids(store, evidence, lengths, disclosure),
        "Length of the replies": results.spread(lengths),
        "Flagged items": results.flagged(evidence, disclosure),
        "What was held fixed": context.held_fixed(evidence, disclosure),
        "Dates": context.dates(evidence, disclosure),
        "Excluded samples": results.excluded(evidence),
        "Control model": results.controls(evidence),
        "Items that flipped": examples(store, evidence, disclosure),
        "Scores by probe": results.probe_scores(evidence),
        "Latest runs": context.latest_runs(evidence),
        "Method and limits": _method(evidence),
    }
    return Document(
        model=evidence.name,
        verdict=evidence.verdict,
        byline=byline(evidence.made_at),
        caution=SIMULATED if evidence.simulated else None,
        finding=_finding(evidence),
        sections=[Section(title, list(blocks)) for title, blocks in sections.items()],
    )


def _finding(evidence: Evidence) -> str:
    verdict = evidence.verdict
    opening = _OPENINGS[verdict.state]
    if verdict.provisional:
        opening = "A provisional alarm, which later runs may withdraw."
    elif evidence.past and verdict.state is State.STABLE:
        opening = "Nothing was found in the present runs."
    findings = [finding.text for finding in verdict.findings]
    parts = [opening, verdict.sentence, *findings]
    if findings and not verdict.open_incident:
        parts = ["A fault was found that needs no baseline to be seen.", *findings]
        parts.append(f"As for change over time: {verdict.sentence}")
    if evidence.runs and evidence.series:
        samples = counted(sum(run.summary.samples for run in evidence.runs), "sample")
        source = "imported from a file" if evidence.series.imported else "of one frozen panel"
        parts.append(f"The record holds {samples} {source}, in {span(evidence.runs)}.")
    if evidence.past:
        parts.append(f"See the dates for {counted(len(evidence.past), 'earlier incident')}.")
    if any(recount.state is not verdict.state for recount in evidence.recounts.values()):
        parts.append("This finding depends on how excluded samples are counted; see below.")
    return " ".join(parts)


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
        f"{counted(models, 'model')} {'was' if models == 1 else 'were'} being watched, removed and"
        " imported ones included. In simulation, with ordinary day-to-day noise, a year of daily"
        f" runs gives an unchanged model at most a {_YEARLY_FALSE_ALARMS:.0%} chance of a false"
        " alarm."
    )
    if models > 1:
        chance = min(0.99, 1 - (1 - _YEARLY_FALSE_ALARMS) ** models)
        text += f" Among {models:,} models, the chance of at least one is up to {chance:.0%}."
    if others:
        text += f" This model has {others:,} other series, with other settings, not shown here."
    return text
