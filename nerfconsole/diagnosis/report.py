"""The checks' results as a report for the vendor."""

from pathlib import Path

from nerfconsole.config import Config
from nerfconsole.diagnosis.checkup import Checkup
from nerfconsole.diagnosis.documents import checks_table, evidence_blocks
from nerfconsole.documents.blocks import (
    Code,
    Document,
    Paragraph,
    Secret,
    Section,
    byline,
)
from nerfconsole.documents.disclosure import EVERYTHING, Disclosure
from nerfconsole.documents.files import check_document_path, write_document
from nerfconsole.privacy import masker
from nerfconsole.reports.report import SIMULATED

_METHOD = (
    "Each check sets the endpoint against itself, what was asked or a reference that it names."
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
