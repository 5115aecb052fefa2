from pathlib import Path

import click

from nerfconsole.agent_logs.logs import LIMIT, headline, read_logs
from nerfconsole.cli.output import output_option, print_json, print_text, progress_bars, tell
from nerfconsole.config import Home
from nerfconsole.store.connection import Store


@click.command()
@click.argument("path", type=click.Path(path_type=Path), required=False)
@output_option
def command(path: Path | None, output: str) -> None:
    """Say what changed in Claude Code or Codex, and when, from their own logs. Sends nothing.

    PATH is a log or a folder of them; the default is each agent's own folder. Only counts are
    kept, and they outlive the logs. Reading again adds only what is new.
    """
    with Store(Home.find()) as store, progress_bars() as new_bar:
        summary = read_logs(store, path, new_bar("logs"))
    if output == "json":
        print_json(summary)
        return
    print_text(headline(summary))
    for finding in summary.findings:
        print_text(f"\n{finding.kind}: {finding.text}")
    tell(f"\n{LIMIT}")
    for timeline in summary.timelines:
        if timeline.watch_command:
            tell(f"To watch {timeline.agent} as you run it now: {timeline.watch_command}")
