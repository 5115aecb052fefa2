"""Checks and scores as blocks for the shell and the console, and as a report for the vendor."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from nerfconsole.config import Config
from nerfconsole.diagnosis.checks.check import CHECK_GLYPHS, CheckState
from nerfconsole.diagnosis.checkup import CheckResult, Checkup
from nerfconsole.diagnosis.scores import Score
from nerfconsole.documents.blocks import (
    Block,
    Code,
    Document,
    Example,
    Line,
    Paragraph,
    Private,
    Quote,
    Secret,
    Section,
    Table,
    Toned,
    byline,
)
from nerfconsole.documents.disclosure import EVERYTHING, Disclosure
from nerfconsole.documents.files import check_document_path, write_document
from nerfconsole.privacy import masker
from nerfconsole.records import Outcome, State
from nerfconsole.reports.report import SIMULATED
from nerfconsole.text import counted, dollars, one_line, signed

_TONES = {  # the worst first
    CheckState.FAIL: State.DEGRADED,
    CheckState.UNSURE: State.WATCH,
    CheckState.PASS: State.STABLE,
    CheckState.SKIPPED: State.BASELINE,
}
_METHOD = (
    "Each check sets the endpoint against itself, what was asked or a reference that it names."
    " A check that cannot tell says unsure. The commands name the key by its variable."
)


def worst_first(checks: Sequence[CheckResult]) -> list[CheckResult]:
    return sorted(checks, key=lambda check: list(_TONES).index(check.result))


def result_label(check: CheckResult) -> Toned:
    return Toned(f"{CHECK_GLYPHS[check.result]} {check.result}", _TONES[check.result])


def conclusion_blocks(checkup: Checkup) -> list[Block]:
    tone = State.DEGRADED if checkup.failures else State.WATCH if checkup.error else State.STABLE
    return [Paragraph(Toned(checkup.conclusion, tone)), Paragraph(f"Next: {checkup.next_step}")]


def checks_table(checkup: Checkup) -> Table:
    rows: list[list[Line]] = [[result_label(c), Code(c.check), c.text] for c in checkup.checks]
    return Table(["Result", "Check", "What it saw"], rows)


def evidence_blocks(check: CheckResult) -> list[Block]:
    """What a check saw, and the requests that show it."""
    examples = [
        Example(
            title=f"Request {number}",
            note=exhibit.summary,
            prompt=Quote("Prompt", exhibit.prompt),
            replies=[Quote("Reply", Private(exhibit.reply, "text"))],
            command=Private(Quote("To ask it again:", exhibit.command, whole=True), "text"),
        )
        for number, exhibit in enumerate(check.evidence, 1)
    ]
    return [
        Paragraph((check.text, Private(f" {check.remedy or ''}".rstrip(), "advice"))),
        *examples,
    ]


def checkup_blocks(checkup: Checkup) -> list[Block]:
    """All of it in brief, with a line for the first requests that show each failure."""
    glimpses = [
        Paragraph(f"{check.check} · {exhibit.summary}: “{one_line(exhibit.reply, 80)}”")
        for check in checkup.checks
        for exhibit in [shown for shown in check.evidence if shown.summary][:2]
    ]
    paid = f", {dollars(checkup.cost_usd)}" if checkup.cost_usd else ""
    used = f"{counted(checkup.requests, 'request')}, {checkup.tokens:,} tokens{paid}."
    return [*conclusion_blocks(checkup), checks_table(checkup), *glimpses, Paragraph(used)]


def score_blocks(scores: Sequence[Score]) -> list[Block]:
    header = ["Probe", "Score", "95%", "Change", "Samples", "Details"]
    return [Table(header, list(map(_score_row, scores)), frozenset({1, 3, 4})), *_footnotes(scores)]


def _score_row(score: Score) -> list[Line]:
    value = "–" if score.score is None else f"{score.score:.0f}"
    interval = "" if score.score is None else f"{score.low:.0f}–{score.high:.0f}"
    return [score.probe, value, interval, _change(score), str(score.samples), _details(score)]


def _footnotes(scores: Sequence[Score]) -> Iterator[Paragraph]:
    if changed := [score.change.since for score in scores if score.change and score.change.since]:
        when = f"{max(changed).astimezone():%d %b %H:%M}"
        yield Paragraph(
            f"CHANGE is since the last call ({when}). A * marks one that is beyond noise."
        )
    if spent := sum(score.cost_usd or 0 for score in scores):
        yield Paragraph(f"Cost: {dollars(spent)}")


def _change(score: Score) -> str:
    if score.change is None:
        return ""
    clear = (score.change.low or 0) > 0 or (score.change.high or 0) < 0
    return signed(score.change.points, ".0f") + ("*" if clear else " ")


def _details(score: Score) -> str:
    parts = [
        f"{name} {value if isinstance(value, str) else format(value, 'g')}"
        for name, value in score.measurements.items()
        if value is not None
    ]
    parts += [
        f"{count} {outcome}"
        for outcome, count in score.outcomes.items()
        if count and outcome not in (Outcome.CORRECT, Outcome.WRONG)
    ]
    listed, reason = ", ".join(map(one_line, parts)), one_line(score.reason or "", 400)
    return f"{listed} ({reason})" if listed and reason else listed or reason


def write_report(
    config: Config,
    checkup: Checkup,
    path: Path,
    *,
    overwrite: bool = False,
    include_private: bool = False,
) -> None:
    check_document_path(path, overwrite)
    model = config.models.get(checkup.model)
    simulated = (model.provider if model else checkup.model.partition("/")[0]) == "simulated"
    document = Document(
        title=(Code(checkup.model), ": checks"),
        caution=SIMULATED if simulated else None,
        opening=[Paragraph(checkup.conclusion)],
        sections=[
            Section("Checks", [checks_table(checkup), Paragraph(_METHOD, aside=True)]),
            *(Section(f"Evidence: {c.check}", evidence_blocks(c)) for c in checkup.failures),
        ],
        byline=byline(checkup.time),
    )
    # A request holds the model's system prompt, headers and address, and a reply may repeat them.
    is_plain = model is None or not (model.system or model.extra_body or model.headers)
    shown: frozenset[Secret] = EVERYTHING if is_plain or include_private else frozenset()
    write_document(document, Disclosure(shown - {"advice"}, masker(config)), path)
