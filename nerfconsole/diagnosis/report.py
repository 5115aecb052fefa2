"""The checks' results as a report for the vendor."""

import os
from pathlib import Path

from nerfconsole.config import Config
from nerfconsole.diagnosis.checkup import CheckResult, Checkup
from nerfconsole.errors import InputError
from nerfconsole.exchange.export import check_destination
from nerfconsole.privacy import scrubber
from nerfconsole.reports.atomic import replacing
from nerfconsole.reports.document import (
    Block,
    Document,
    Example,
    Literal,
    Paragraph,
    Quote,
    Section,
    TableBlock,
)
from nerfconsole.reports.markdown import as_markdown
from nerfconsole.reports.pages import as_html
from nerfconsole.reports.report import SIMULATED
from nerfconsole.reports.wording import byline

_METHOD = (
    "Each check sets the endpoint against itself, or against what was asked, and needs no baseline."
    " A check that cannot tell says unsure. The commands name the key by its variable."
)


def check_report_path(path: Path, *, overwrite: bool) -> None:
    """Called before the checks are paid for."""
    if path.suffix.lower() not in (".md", ".html"):
        raise InputError(
            f"The name '{path.name}' does not tell the format.\nEnd it in .md or .html."
        )
    check_destination(path, overwrite)


def write_report(config: Config, checkup: Checkup, path: Path, *, overwrite: bool = False) -> None:
    check_report_path(path, overwrite=overwrite)
    table = TableBlock(
        ["Check", "Result", "What it saw"],
        [[Literal(c.check), c.result, c.text] for c in checkup.checks],
    )
    model = config.models.get(checkup.model)
    simulated = (model.provider if model else checkup.model.partition("/")[0]) == "simulated"
    document = Document(
        model=checkup.model,
        verdict=None,
        byline=byline(checkup.time),
        caution=SIMULATED if simulated else None,
        finding=checkup.conclusion,
        sections=[
            Section("Checks", [table, Paragraph(_METHOD, aside=True)]),
            *map(_evidence, checkup.failures),
        ],
    )
    render = as_markdown if path.suffix.lower() == ".md" else as_html
    with replacing(Path(os.path.realpath(path))) as stream:
        stream.write(render(document, scrubber(config)).encode())


def _evidence(failure: CheckResult) -> Section:
    blocks: list[Block] = [Paragraph(failure.text)]
    for number, exhibit in enumerate(failure.evidence, 1):
        example = Example(
            title=f"Request {number}",
            note=exhibit.summary,
            prompt=Quote("Prompt", exhibit.prompt),
            replies=[Quote("Reply", exhibit.reply)],
            command=Quote("To ask it again:", exhibit.command, whole=True),
        )
        blocks.append(example)
    return Section(f"Evidence: {failure.check}", blocks)
