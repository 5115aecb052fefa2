"""The checks' results as a report for the vendor."""

from pathlib import Path

from nerfconsole.config import Config
from nerfconsole.diagnosis.checkup import CheckResult, Checkup
from nerfconsole.documents.blocks import (
    Block,
    Code,
    Document,
    Example,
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
from nerfconsole.records import State
from nerfconsole.reports.report import SIMULATED

_TONES = {"pass": State.STABLE, "fail": State.DEGRADED}
_METHOD = (
    "Each check sets the endpoint against itself, or against what was asked, and needs no baseline."
    " A check that cannot tell says unsure. The commands name the key by its variable."
)


def write_report(
    config: Config,
    checkup: Checkup,
    path: Path,
    *,
    overwrite: bool = False,
    include_private: bool = False,
) -> None:
    check_document_path(path, overwrite)
    table = Table(
        ["Check", "Result", "What it saw"],
        [
            [Code(c.check), Toned(c.result, _TONES.get(c.result, State.WATCH)), c.text]
            for c in checkup.checks
        ],
    )
    model = config.models.get(checkup.model)
    simulated = (model.provider if model else checkup.model.partition("/")[0]) == "simulated"
    document = Document(
        title=(Code(checkup.model), ": checks"),
        caution=SIMULATED if simulated else None,
        opening=[Paragraph(checkup.conclusion)],
        sections=[
            Section("Checks", [table, Paragraph(_METHOD, aside=True)]),
            *map(_evidence, checkup.failures),
        ],
        byline=byline(checkup.time),
    )
    # A request holds the model's system prompt, headers and address, and a reply may repeat them.
    is_plain = model is None or not (model.system or model.extra_body or model.headers)
    shown: frozenset[Secret] = EVERYTHING if is_plain or include_private else frozenset()
    write_document(document, Disclosure(shown, masker(config)), path)


def _evidence(failure: CheckResult) -> Section:
    blocks: list[Block] = [Paragraph(failure.text)]
    for number, exhibit in enumerate(failure.evidence, 1):
        example = Example(
            title=f"Request {number}",
            note=exhibit.summary,
            prompt=Quote("Prompt", exhibit.prompt),
            replies=[Quote("Reply", Private(exhibit.reply, "text"))],
            command=Private(Quote("To ask it again:", exhibit.command, whole=True), "text"),
        )
        blocks.append(example)
    return Section(f"Evidence: {failure.check}", blocks)
