from datetime import datetime

import click

from nerfconsole.cli.terminal import open_console
from nerfconsole.config import Home
from nerfconsole.store.connection import Store
from nerfconsole.watch.demo import play_demo, prepare_demo


@click.command()
@click.option("--path", is_flag=True, help="Only print the demo's folder, for NERFCONSOLE_HOME.")
@click.option("--play", is_flag=True, hidden=True, help="Fill the demo in, as its console watches.")
def command(path: bool, play: bool) -> None:
    """Open the console on simulated models, in a store of their own. Needs no key or network."""
    if path:
        click.echo(prepare_demo(Home.find()).path)
    elif play:
        play_demo(Home.find(), _add_agent)
    else:
        open_console(Home.find(), demo=True)


def _add_agent(store: Store, now: datetime) -> None:
    from nerfconsole.agent_logs.logs import read_logs
    from nerfconsole.agent_logs.rows import AgentRow
    from nerfconsole.agent_logs.simulated import write_demo_logs
    from nerfconsole.store.agent_logs import save_row

    summary = read_logs(store, write_demo_logs(store.home.folder("agent-logs"), now))
    for timeline in summary.timelines:
        save_row(store, timeline.agent, AgentRow(timeline, summary.findings), None, now)
