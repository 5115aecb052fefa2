from datetime import UTC, datetime
from pathlib import Path

import click

from nerfconsole.agent_logs.files import NoLogsError
from nerfconsole.agent_logs.logs import LIMIT, read_logs, refresh_agents
from nerfconsole.agent_logs.report import finding_blocks, vendor_report
from nerfconsole.cli.options import output_option
from nerfconsole.cli.output import open_store, print_blocks, print_json, progress_bars, tell
from nerfconsole.config import Home
from nerfconsole.documents.disclosure import Disclosure
from nerfconsole.documents.files import check_document_path, write_document
from nerfconsole.errors import InputError
from nerfconsole.schedule.timetable import read_plan
from nerfconsole.store.agent_logs import agreement, set_agreement

_WATCH = (
    "Agree, once, that the console and the schedule read the logs and alert; or take that back."
)


@click.command()
@click.argument("path", type=click.Path(path_type=Path), required=False)
@click.option("--watch/--no-watch", default=None, help=_WATCH)
@click.option(
    "--export",
    "report",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write a report for the vendor, as .md or .html.",
)
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@output_option
def command(
    path: Path | None, watch: bool | None, report: Path | None, force: bool, output: str
) -> None:
    """Say what changed in Claude Code, Codex, Gemini CLI or opencode, from their own logs.

    PATH is a log or a folder of them; the default is each agent's own folder. Only counts are
    kept, and they outlive the logs. Reading again adds only what is new. No model is asked.
    """
    if path and watch is not None:
        raise InputError("Only the agents' own folders are watched. Leave out PATH.")
    if report:
        check_document_path(report, force)
    store = open_store()
    if watch is not None:
        set_agreement(store, watch)
        tell(_about_watching(store.home, watch))
    if watch is False and not report and output == "text":
        return
    try:
        with progress_bars() as new_bar:
            summary = read_logs(store, path, new_bar("logs"), utc=output == "json")
    except NoLogsError as error:
        if not watch or report:
            raise
        tell(str(error).splitlines()[0])
        return
    if report:
        document = vendor_report(read_logs(store, path, utc=True), datetime.now(UTC))
        write_document(document, Disclosure(frozenset()), report)
        tell(f"Wrote {report}.")
    if (watched := agreement(store)) and not path:
        tell(*refresh_agents(store, store.home.config()))
    if output == "json":
        print_json(summary)
        return
    print_blocks(finding_blocks(summary))
    tell(f"\n{LIMIT}")
    for timeline in summary.timelines:
        if timeline.watch_command:
            tell(f"To watch {timeline.agent} as you run it now: {timeline.watch_command}")
    if watched is None and not path:
        tell("To be alerted when something changes: nerfconsole logs --watch")


def _about_watching(home: Home, watch: bool) -> str:
    if not watch:
        return "The logs are no longer read unless you ask. The counts so far are kept."
    said = "The console and scheduled runs now keep the logs' counts current, and alert."
    step = " There is no schedule yet: `nerfconsole schedule install`."
    return said if read_plan(home) else said + step
